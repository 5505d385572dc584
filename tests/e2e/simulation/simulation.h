#pragma once

#include "runtime/roles/training.h"
#include "tests/support/harness/small_jobs.h"
#include "tests/support/harness/threaded_cluster.h"

#include <random>

namespace shardc::test {

/// Something that happens at one of a role's events: a message that it sends or receives, a wait
/// for a collective, a sign of progress, or an `fsync`.
struct Mishap {
  enum class Kind : uint8_t {
    Kill,
    /// It does nothing more, until it is killed once all others have given up.
    Stall,
    /// It sleeps past the timeout, and then goes on as if nothing had happened.
    Oversleep,
    /// As SIGTERM. The job is resumed afterwards.
    Stop,
    /// From then on its steps are slow, until it has lost three timeouts in all.
    Drift,
    /// That `fsync` takes far longer than the timeout.
    SlowDisk,
    /// The training file changes. It is put back before the job is resumed.
    GrowData,
    CutData,
    ReplaceData,
    /// The row of this number has a label that is no number, or an id that its table lacks. It is
    /// mended before the job is resumed.
    BadLabel,
    BadId,
  };

  Kind kind = Kind::Kill;
  runtime::Peer role;
  int64_t event = 0;
  /// Counts only the events whose edge has this in its name. That of an `fsync` is kSyncEdge.
  std::string edge;
};

inline constexpr const char *kSyncEdge = "control.save.fsync";

struct Schedule {
  /// One for each generation, until they run out.
  std::vector<Mishap> mishaps;
  int maxRestarts = 0;
  /// In steps, or 0 for as often as the clock allows.
  int64_t checkpointEvery = 1;
  /// Seeds short delays at every role's events; 0 for none.
  uint64_t delaySeed = 0;
  /// Of a generation in which a role is held up. In any other, a wait that runs out is a deadlock.
  runtime::Seconds timeout{0.1};
};

struct Ending {
  /// Empty if the job finished.
  std::optional<Error> error;
  /// Whether no mishap accounts for that error.
  bool isUnprovoked = false;
  runtime::RunResult result;
  /// The errors that caused a restart, and the step of the checkpoint that each went back to.
  std::vector<std::pair<Error, int64_t>> restarts;
  /// The same for the generations that saved and stopped.
  std::vector<std::pair<Error, int64_t>> stops;
  /// The mishaps that were reached.
  std::vector<Mishap> struck;
  /// Of the last generation.
  std::map<runtime::Peer, int64_t> events;
};

/// Runs a job's roles as threads, generation after generation, by the launcher's own rules.
class Simulation {
public:
  Simulation(const SmallJob &job, const ir::Cluster &cluster);

  /// Goes on from what `out` holds.
  Ending run(const Schedule &schedule, const std::string &out) const;
  /// Its mishaps lie within the events that a run without any had.
  Schedule draw(std::mt19937_64 &random, const Ending &undisturbed) const;

private:
  runtime::TrainingSetup setupFor(const Schedule &schedule, const Mishap *mishap,
                                  const std::string &out) const;

  TempDir dir_;
  std::string rows_;
  ir::Module plan_;
};

} // namespace shardc::test

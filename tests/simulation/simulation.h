#pragma once

#include "runtime/roles/training.h"
#include "tests/harness/threaded_cluster.h"

#include <random>

namespace shardc::test {

/// Something that happens to a role at one of its events: a message that it sends or receives, or a
/// piece of a checkpoint that it writes or loads.
struct Mishap {
  enum class Kind : uint8_t {
    Kill,
    /// It does nothing more, until it is killed once all others have given up.
    Stall,
    /// It sleeps past the timeout, and then goes on as if nothing had happened.
    Oversleep,
    /// As SIGTERM. The job is resumed afterwards.
    Stop,
  };

  Kind kind = Kind::Kill;
  runtime::Peer role;
  int64_t event = 0;
  /// Counts only the events whose edge has this in its name. That of a checkpoint's piece is
  /// "control.save.piece".
  std::string edge;
};

struct Schedule {
  /// One for each generation, until they run out.
  std::vector<Mishap> mishaps;
  int maxRestarts = 0;
  int64_t checkpointEvery = 1;
  /// Seeds short delays at every role's events; 0 for none.
  uint64_t delaySeed = 0;
};

struct Ending {
  /// Empty if the job finished.
  std::optional<Error> error;
  runtime::RunResult result;
  /// The errors that caused a restart, and the step of the checkpoint that each went back to.
  std::vector<std::pair<Error, int64_t>> restarts;
  /// The mishaps that were reached, other than stops.
  std::vector<Mishap> struck;
  int stops = 0;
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
  TempDir dir_;
  ir::Module plan_;
  runtime::TrainingSetup setup_;
};

} // namespace shardc::test

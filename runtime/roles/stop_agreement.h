#pragma once

#include "runtime/roles/control.h"
#include "runtime/roles/stop_request.h"

#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>

namespace shardc::runtime {

/// Unwinds a role out of work that the job has given up. It is no Error, so no handler rewraps it.
struct Abandoned : std::exception {};

/// Finds the step after which all trainers save, or stop. For a signal or the clock that is the
/// last step that any has begun; for a trainer that cannot go on, the last that it has finished.
///
/// Trainer 0 asks all where they are, and tells them what follows. A thread of its own does the
/// talking, since a trainer that is inside a step may need another to begin that step first.
class StopAgreement {
public:
  struct Options {
    /// Without a folder to save to, there is nothing to agree on.
    bool isNeeded = false;
    StopRequest *request = nullptr;
    std::optional<Seconds> savePeriod;
    /// Whether a validation may be given up though every trainer could finish it.
    bool cutsValidationShort = true;
  };
  enum class Next : uint8_t { Step, Save, Stop };

  StopAgreement(Channel &channel, Peer self, const ir::Cluster &cluster, int64_t stepsDone,
                const Options &options);
  StopAgreement(const StopAgreement &) = delete;
  StopAgreement &operator=(const StopAgreement &) = delete;
  ~StopAgreement() { end(); }

  /// Asked before each step, counted from 1, and again after a save.
  Next before(int64_t step);
  void noteStepDone();
  /// Starts the save period again.
  void noteSaved();
  /// The same, unless a save is already due.
  void postponeSave();
  /// This trainer will begin no further step, and finish none that it has begun.
  void noteFailure();
  /// Throws Abandoned once all trainers have reached the last step, and what this one is doing or
  /// waiting for is no longer needed.
  void throwIfAbandoned() const;

  /// Trainer 0 must call it first, since the others' threads answer its own.
  void end();
  /// On trainer 0, after `end`: the signal that any role has had so far, or 0.
  int signal();

private:
  using Lock = std::unique_lock<std::mutex>;
  using Clock = std::chrono::steady_clock;
  using Status = control::StepStatus;
  using Decision = control::StepDecision;

  void talk();
  void lead();
  void follow();
  void takeRequests();
  /// This trainer begins no step from `hold` until `adopt`.
  Status hold();
  void adopt(const Decision &decision);
  Decision decide(const std::vector<Status> &trainers);

  Channel &channel_;
  Peer self_;
  const ir::Cluster &cluster_;
  Control control_{channel_, self_, cluster_};
  Options options_;
  std::vector<Peer> peers_;
  StopListener listener_;

  /// Only the thread uses these three while it runs.
  int signal_ = 0;
  std::optional<Clock::time_point> askedAt_;
  bool hasToldOfFailure_ = false;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  Status own_;
  Decision decision_;
  /// On trainer 0, it is empty while a save is agreed on but not done.
  std::optional<Clock::time_point> savedAt_ = Clock::now();
  int64_t savedStep_ = -1;
  bool isHeld_ = false, isEnding_ = false;
  std::exception_ptr failure_;
  std::thread thread_;
};

} // namespace shardc::runtime

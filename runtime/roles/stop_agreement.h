#pragma once

#include "runtime/channel/channel.h"
#include "runtime/roles/stop_request.h"

#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>

namespace shardc::runtime {

/// Finds the step after which all trainers can stop, once any role is asked to: the last that any
/// has begun. A thread of its own does the talking, since a trainer that is inside a step may need
/// another to begin that step before it could answer.
class StopAgreement {
public:
  /// Does nothing if `request` is null.
  StopAgreement(Channel &channel, Peer self, const ir::Cluster &cluster, int64_t stepsDone,
                StopRequest *request);
  StopAgreement(const StopAgreement &) = delete;
  StopAgreement &operator=(const StopAgreement &) = delete;
  ~StopAgreement() { end(); }

  /// Asked before each step, counted from 1. All trainers get the same answers.
  bool mayBegin(int64_t step);
  /// Trainer 0 must call it first, since the others' threads answer its own.
  void end();

private:
  using Lock = std::unique_lock<std::mutex>;

  void watch();
  bool isTimeToAgree();
  int64_t agreeOnLastStep(int64_t begun);

  Channel &channel_;
  Peer self_;
  int trainers_;
  std::vector<Peer> peers_;
  StopListener listener_;

  std::mutex mutex_;
  std::condition_variable changed_;
  int64_t begun_;
  bool isAgreeing_ = false, isEnding_ = false;
  std::optional<int64_t> lastStep_;
  std::exception_ptr failure_;
  std::thread thread_;
};

} // namespace shardc::runtime

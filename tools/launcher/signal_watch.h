#pragma once

#include "runtime/roles/stop_request.h"

#include <csignal>
#include <optional>
#include <string>

namespace shardc::tools {

/// While it lives, SIGINT, SIGTERM, SIGHUP and SIGCHLD make a descriptor readable instead of
/// acting, so that one poll() waits for signals and sockets alike.
class SignalWatch {
public:
  SignalWatch();
  SignalWatch(const SignalWatch &) = delete;
  SignalWatch &operator=(const SignalWatch &) = delete;
  ~SignalWatch();

  int descriptor() const { return descriptor_; }
  /// Clears all pending signals, and returns one that asks us to stop, if there was any.
  std::optional<int> takeStopRequest() const;

  /// Gives a forked child its signals back, but for those that a terminal sends to the whole
  /// group: the launcher answers those for everyone.
  void releaseInChild() const;

private:
  sigset_t formerMask_{};
  struct sigaction formerChildAction_{};
  int descriptor_ = -1;
};

/// From now on SIGTERM makes this request, here and in forked roles. While it has no listener,
/// SIGTERM ends the process as before.
runtime::StopRequest &stopRequestOnSigterm();
bool wasAskedToStop();

/// "SIGKILL".
std::string signalName(int signal);

} // namespace shardc::tools

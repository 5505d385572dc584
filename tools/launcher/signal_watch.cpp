#include "tools/launcher/signal_watch.h"

#include "ir/support/error.h"
#include "ir/support/files.h"

#include <sys/signalfd.h>
#include <unistd.h>

#include <cstring>

namespace shardc::tools {

SignalWatch::SignalWatch() {
  sigset_t watched;
  ::sigemptyset(&watched);
  for (const int signal : {SIGINT, SIGTERM, SIGCHLD})
    ::sigaddset(&watched, signal);
  // A job that runs under nohup is meant to outlive its terminal.
  struct sigaction onHangUp{};
  ::sigaction(SIGHUP, nullptr, &onHangUp);
  if (onHangUp.sa_handler != SIG_IGN)
    ::sigaddset(&watched, SIGHUP);

  descriptor_ = ::signalfd(-1, &watched, SFD_NONBLOCK | SFD_CLOEXEC);
  if (descriptor_ < 0)
    throw failure("", "cannot watch for signals: {}", lastSystemError()).fix("raise `ulimit -n`");
  ::sigprocmask(SIG_BLOCK, &watched, &formerMask_);
  // If SIGCHLD were inherited as ignored, the system would discard the roles' exit statuses.
  struct sigaction byDefault{};
  byDefault.sa_handler = SIG_DFL;
  ::sigaction(SIGCHLD, &byDefault, &formerChildAction_);
}

SignalWatch::~SignalWatch() {
  ::close(descriptor_);
  ::sigaction(SIGCHLD, &formerChildAction_, nullptr);
  ::sigprocmask(SIG_SETMASK, &formerMask_, nullptr);
}

std::optional<int> SignalWatch::takeStopRequest() const {
  std::optional<int> request;
  signalfd_siginfo info{};
  while (::read(descriptor_, &info, sizeof info) > 0)
    if (info.ssi_signo != SIGCHLD)
      request = static_cast<int>(info.ssi_signo);
  return request;
}

void SignalWatch::releaseInChild() const {
  ::close(descriptor_);
  std::signal(SIGINT, SIG_IGN);
  std::signal(SIGHUP, SIG_IGN);
  ::sigprocmask(SIG_SETMASK, &formerMask_, nullptr);
}

static runtime::StopRequest sigtermRequest;

static void onSigterm(int signal) {
  if (sigtermRequest.listeners > 0) {
    sigtermRequest.isMade = true;
    return;
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

runtime::StopRequest &stopRequestOnSigterm() {
  std::signal(SIGTERM, onSigterm);
  return sigtermRequest;
}

bool wasAskedToStop() { return sigtermRequest.isMade; }

std::string signalName(int signal) {
  const char *name = ::sigabbrev_np(signal);
  return name != nullptr ? fmt::format("SIG{}", name) : fmt::format("signal {}", signal);
}

} // namespace shardc::tools

#pragma once

#include "runtime/channel/channel.h"
#include "tools/launcher/report.h"
#include "tools/launcher/signal_watch.h"

#include <llvm/ADT/STLFunctionalExtras.h>
#include <sys/types.h>

#include <deque>

namespace shardc::tools {

/// Forks the roles and watches them. Its waits throw the root error of a job that has gone wrong,
/// and its destructor kills and reaps whoever is left.
class Supervisor {
public:
  struct Role {
    runtime::Peer peer;
    pid_t pid;
    ControlSocket socket;
    std::string endpoint; ///< Once it listens.
    std::optional<std::string> result;
    bool hasFailed = false, isStopped = false, isReaped = false;
  };

  explicit Supervisor(runtime::Seconds timeout) : timeout_(timeout) {}
  ~Supervisor();

  /// `live` runs in the child, with its end of the control socket, and never returns.
  void start(runtime::Peer peer, llvm::function_ref<void(ControlSocket &)> live);
  const std::deque<Role> &roles() const { return roles_; }

  void awaitListening();
  /// Returns the result of `leader`, after whose end the others have one timeout to follow.
  std::string awaitEnd(runtime::Peer leader);

private:
  using Condition = llvm::function_ref<bool(const Role &)>;

  bool waitUntil(runtime::Seconds limit, llvm::function_ref<bool()> isDone);
  void awaitAll(runtime::Seconds limit, Condition holds, std::string_view otherwise);
  void throwIfFailed();
  void collectNews(runtime::Seconds patience);
  void readReports(Role &role);
  void checkProcess(Role &role);
  void noteFailure(Role &role, const Error &error, Report::Clock::time_point time);

  runtime::Seconds timeout_;
  SignalWatch signals_;
  std::deque<Role> roles_;
  /// The best candidate so far for the error behind all the others.
  std::optional<Error> rootError_;
  Report::Clock::time_point rootTime_;
};

} // namespace shardc::tools

#pragma once

#include "tools/launcher/control_socket.h"
#include "tools/launcher/messages.h"
#include "tools/launcher/restarts.h"

#include <llvm/ADT/STLFunctionalExtras.h>
#include <sys/types.h>

#include <deque>

namespace shardc::tools {

/// Spawns the roles and watches them. Its waits throw the root error of a job that has gone wrong,
/// and its destructor kills and reaps the roles that are left.
class Supervisor {
public:
  struct Role {
    runtime::Peer peer;
    pid_t pid;
    ControlSocket socket;
    std::optional<std::string> endpoint; ///< Once it listens.
    std::optional<std::string> result;
    bool hasFailed = false, isStopped = false, isReaped = false;
  };

  /// After the end of trainer 0, the others have one timeout to follow.
  Supervisor(const LaunchOptions &options, const RoleProgram &program)
      : options_(options), program_(program), timeout_(options.links.timeout) {}
  ~Supervisor();

  void start(const Assignment &assignment);
  const std::deque<Role> &roles() const { return roles_; }

  void awaitListening();
  /// Returns trainer 0's result.
  std::string awaitEnd();
  /// What kind of error a wait threw.
  EndCause endCause() const;

private:
  using Condition = llvm::function_ref<bool(const Role &)>;

  bool waitUntil(runtime::Seconds limit, llvm::function_ref<bool()> isDone);
  void awaitAll(runtime::Seconds limit, Condition holds, std::string_view otherwise);
  void throwIfFailed();
  void collectReports();
  void followStopRequest();
  const Role &chief() const;
  void readReports(Role &role);
  void checkProcess(Role &role);
  void noteExit(Role &role, std::optional<int> status);
  void noteFailure(Role &role, const Error &error, Report::Clock::time_point time);

  const LaunchOptions &options_;
  const RoleProgram &program_;
  runtime::Seconds timeout_;
  std::deque<Role> roles_;
  /// The best candidate so far for the error behind all the others.
  std::optional<Error> rootError_;
  Report::Clock::time_point rootTime_;
  /// What the roles said after they had saved and stopped, with an echo only if none said more.
  std::optional<Error> stopped_;
  /// The stop request's signal, once it has been acted on, or 0.
  int stopSignal_ = 0;
  bool hasLostRole_ = false;
};

} // namespace shardc::tools

#pragma once

#include "tools/launcher/control_socket.h"
#include "tools/launcher/messages.h"

#include <llvm/ADT/STLFunctionalExtras.h>

#include <memory>
#include <mutex>
#include <span>

namespace shardc::tools {

/// A role's side of `launch`.
class SpawnedRole {
public:
  using Work = llvm::function_ref<std::string(SpawnedRole &)>;

  SpawnedRole(ControlSocket launcher, Assignment assignment)
      : launcher_(std::move(launcher)), assignment_(std::move(assignment)) {}

  runtime::Peer self() const { return assignment_.self; }
  /// Gives `RoleProgram::task`, once.
  std::string takeTask() { return std::move(briefing_.task); }

  /// Listens, and waits until every role does. Call it once.
  runtime::Channel &openChannel();
  /// Sends news to `RoleProgram::onNews`. Any thread may call it.
  void tell(std::string news);
  /// The words reach `LaunchOptions::lastWords` if the work then fails.
  void leaveLastWords(std::string words) { lastWords_ = std::move(words); }

  /// Does the work, reports how that went, and exits.
  [[noreturn]] void live(Work work) noexcept;

private:
  void send(const Report &report);
  std::vector<std::string> swapEndpoints(const std::string &own);

  ControlSocket launcher_;
  /// Recursive, since a thread that faults as it sends reports that fault too.
  std::recursive_mutex sending_;
  Assignment assignment_;
  Briefing briefing_;
  std::unique_ptr<runtime::Channel> channel_;
  std::string lastWords_;
};

/// Returns at once unless `launch` made this command line. Otherwise the process becomes that role,
/// with a role's signal handlers, and never returns. Call it before there are threads.
void liveAsRoleIfSpawned(std::span<char *const> arguments, SpawnedRole::Work work);

} // namespace shardc::tools

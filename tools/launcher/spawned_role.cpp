#include "tools/launcher/spawned_role.h"

#include "runtime/net/in_process.h"
#include "runtime/net/listener.h"
#include "tools/launcher/current_error.h"
#include "tools/launcher/inherited_file.h"
#include "tools/launcher/last_resort.h"
#include "tools/launcher/process_setup.h"

#include <llvm/ADT/StringRef.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

namespace shardc::tools {

void SpawnedRole::send(const Report &report) {
  const std::scoped_lock lock(sending_);
  launcher_.send(report.encode());
}

void SpawnedRole::tell(std::string news) {
  send({.kind = Report::Kind::News, .text = std::move(news)});
}

std::vector<std::string> SpawnedRole::swapEndpoints(const std::string &own) {
  send({.kind = Report::Kind::Listening, .text = own});
  const std::optional<std::string> all = launcher_.receive();
  if (!all)
    ::_exit(1);
  return unpack<std::vector<std::string>>(*all);
}

runtime::Channel &SpawnedRole::openChannel() {
  runtime::ChannelOptions links = briefing_.links;
  links.self = assignment_.self;
  links.peers = assignment_.peers;
  links.generation = assignment_.generation;
  if (briefing_.roles.size() == 1) {
    swapEndpoints("");
    channel_ = runtime::InProcessNetwork().join(links);
    return *channel_;
  }
  runtime::Listener listener(assignment_.endpoint, links.security);
  const std::vector<std::string> texts = swapEndpoints(listener.endpoint().text());
  std::map<runtime::Peer, runtime::Endpoint> endpoints;
  for (size_t i = 0; i < briefing_.roles.size(); ++i)
    endpoints[briefing_.roles[i]] = runtime::parseEndpoint(texts.at(i));
  channel_ = std::move(listener).open(links, endpoints);
  return *channel_;
}

void SpawnedRole::live(Work work) noexcept {
  reportLastResortsTo(
      [this](const Error &error) { send({.kind = Report::Kind::Failed, .error = error}); });
  Report report;
  try {
    briefing_ =
        unpack<Briefing>(mapInheritedFile(assignment_.briefingDescriptor, "the briefing").view());
    report = {.kind = Report::Kind::Done, .text = work(*this)};
  } catch (...) {
    report = {.kind = isJobStopped() ? Report::Kind::Stopped : Report::Kind::Failed,
              .text = std::move(lastWords_),
              .error = currentError()};
  }

  // The launcher hears first, so that the error reaches it ahead of its echoes.
  std::fflush(nullptr);
  send(report);
  if (channel_ && report.error)
    channel_->abort(report.error->cause());
  channel_.reset();
  // Libraries' threads may still run, so the destructors of static objects must not.
  ::_exit(report.kind == Report::Kind::Failed ? report.error->exitStatus() : 0);
}

void liveAsRoleIfSpawned(std::span<char *const> arguments, SpawnedRole::Work work) {
  int descriptor = -1;
  if (arguments.size() < 3 || llvm::StringRef(arguments[1]) != kRoleArgument ||
      llvm::StringRef(arguments[2]).getAsInteger(10, descriptor))
    return;
  ControlSocket launcher(descriptor);
  const std::optional<std::string> version = launcher.tryReceive(), message = launcher.tryReceive();
  if (version != launcherVersion() || !message)
    throw badInput(arguments[0], "this is shardc {}, and no launcher of that release started it",
                   launcherVersion())
        .fix("give the library the executable of its own release, or use `shardc run`");
  auto assignment = unpack<Assignment>(*message);

  // SIGKILL ends a suspended process too. The launcher may have died before the request.
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (::getppid() != assignment.launcher)
    ::_exit(1);
  // A process that was started as /proc/self/exe would be listed as "exe".
  ::prctl(PR_SET_NAME, "shardc");
  setUpRoleProcess();
  SpawnedRole(std::move(launcher), std::move(assignment)).live(work);
}

} // namespace shardc::tools

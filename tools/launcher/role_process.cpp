#include "tools/launcher/role_process.h"

#include "ir/support/system_limits.h"
#include "runtime/net/grpc_channel.h"
#include "runtime/net/in_process.h"
#include "runtime/roles/stop_request.h"
#include "tools/launcher/last_resort.h"

#include <unistd.h>

#include <cstdio>
#include <new>

namespace shardc::tools {

using runtime::Peer;

bool isJobStopped() {
  try {
    throw;
  } catch (const runtime::JobStopped &) {
    return true;
  } catch (...) {
    return false;
  }
}

Error currentError() {
  try {
    throw;
  } catch (const Error &error) {
    return error;
  } catch (const std::bad_alloc &) {
    return outOfMemory();
  } catch (const std::exception &exception) {
    if (isRefusedThread(exception))
      return cannotStartThread(exception.what());
    return failure("", "{}", exception.what())
        .fix("check the machine's memory and its limits on threads and files; if they are ample, "
             "please report this as a bug");
  } catch (...) {
    return internalError("an unknown exception was thrown");
  }
}

/// Tells the launcher where this role listens, and gives where all do.
static ControlSocket::Message swapEndpoints(const std::string &own, ControlSocket &launcher) {
  launcher.send(Report{.kind = Report::Kind::Listening, .text = own}.encode());
  const std::optional<ControlSocket::Message> all = launcher.receive();
  if (!all)
    ::_exit(1);
  return *all;
}

static std::unique_ptr<runtime::Channel> openChannel(Peer self, const runtime::Endpoint &endpoint,
                                                     const LaunchOptions &options,
                                                     ControlSocket &launcher) {
  runtime::ChannelOptions links = options.links;
  links.self = self;
  links.peers = options.peersOf(self);
  if (options.roles.size() == 1) {
    swapEndpoints("", launcher);
    return runtime::InProcessNetwork().join(links);
  }
  runtime::GrpcListener listener(endpoint, links.security);
  const ControlSocket::Message texts = swapEndpoints(listener.endpoint().text(), launcher);
  std::map<Peer, runtime::Endpoint> endpoints;
  for (size_t i = 0; i < options.roles.size(); ++i)
    endpoints[options.roles[i]] = runtime::parseEndpoint(texts.at(i));
  return std::move(listener).open(links, endpoints);
}

void liveAsRole(Peer self, const runtime::Endpoint &endpoint, const LaunchOptions &options,
                const RoleMain &roleMain, ControlSocket &launcher) noexcept {
  std::unique_ptr<runtime::Channel> channel;
  Report report;
  reportLastResortsTo([&](const Error &error) {
    launcher.send(Report{.kind = Report::Kind::Failed, .error = error}.encode());
  });
  try {
    channel = openChannel(self, endpoint, options, launcher);
    report = {.kind = Report::Kind::Done, .text = roleMain(self, *channel)};
  } catch (...) {
    report = {.kind = isJobStopped() ? Report::Kind::Stopped : Report::Kind::Failed,
              .error = currentError()};
    if (options.lastWords != nullptr && !options.lastWords->empty())
      report.text = std::move(options.lastWords->back());
  }

  // The launcher hears first, so that the error reaches it ahead of its echoes.
  std::fflush(nullptr);
  launcher.send(report.encode());
  if (channel && report.error)
    channel->abort(report.error->cause());
  channel.reset();
  // Not exit(): the destructors and exit handlers that the fork copied are the launcher's to run.
  ::_exit(report.kind == Report::Kind::Failed ? report.error->exitStatus() : 0);
}

} // namespace shardc::tools

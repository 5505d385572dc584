#include "tools/launcher/role_process.h"

#include "runtime/channel/grpc_channel.h"

#include <unistd.h>

#include <cstdio>
#include <new>

namespace shardc::tools {

using runtime::Peer;

static Error currentError() {
  try {
    throw;
  } catch (const Error &error) {
    return error;
  } catch (const std::bad_alloc &) {
    return failure("", "out of memory")
        .fix("use a smaller batch or more servers; `shardc explain` shows each role's memory");
  } catch (const std::exception &exception) {
    return failure("", "{}", exception.what())
        .fix("check the machine's memory and its limits on threads and files; if they are ample, "
             "please report this as a bug");
  } catch (...) {
    return internalError("an unknown exception was thrown");
  }
}

static std::map<Peer, runtime::Endpoint> learnEndpoints(const std::vector<Peer> &roles,
                                                        ControlSocket &launcher) {
  const std::optional<ControlSocket::Message> texts = launcher.receive();
  if (!texts)
    ::_exit(1);
  std::map<Peer, runtime::Endpoint> endpoints;
  for (size_t i = 0; i < roles.size(); ++i)
    endpoints[roles[i]] = runtime::parseEndpoint(texts->at(i));
  return endpoints;
}

void liveAsRole(Peer self, const runtime::Endpoint &endpoint, const std::string &jobId,
                const LaunchOptions &options, const RoleMain &roleMain,
                ControlSocket &launcher) noexcept {
  std::unique_ptr<runtime::Channel> channel;
  Report report;
  try {
    runtime::GrpcListener listener(endpoint);
    launcher.send(
        Report{.kind = Report::Kind::Listening, .text = listener.endpoint().text()}.encode());
    channel = std::move(listener).open(
        {.self = self, .peers = options.peersOf(self), .jobId = jobId, .timeout = options.timeout},
        learnEndpoints(options.roles, launcher));
    report = {.kind = Report::Kind::Done, .text = roleMain(self, *channel)};
  } catch (...) {
    report = {.kind = Report::Kind::Failed, .error = currentError()};
  }

  // The launcher hears first, so that the error reaches it ahead of its echoes.
  std::fflush(nullptr);
  launcher.send(report.encode());
  if (channel && report.error)
    channel->abort(report.error->cause());
  channel.reset();
  // Not exit(): the destructors and exit handlers that the fork copied are the launcher's to run.
  ::_exit(report.error ? report.error->exitStatus() : 0);
}

} // namespace shardc::tools

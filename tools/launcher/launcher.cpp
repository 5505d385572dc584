#include "tools/launcher/launcher.h"

#include "runtime/channel/in_process.h"
#include "tools/launcher/role_process.h"
#include "tools/launcher/roles_file.h"
#include "tools/launcher/supervisor.h"

#include <sys/resource.h>
#include <unistd.h>

#include <random>

namespace shardc::tools {

using runtime::Endpoint;
using runtime::Peer;

static std::map<Peer, Endpoint> chooseEndpoints(const LaunchOptions &options) {
  std::map<Peer, Endpoint> endpoints;
  std::map<std::string, Peer> owners;
  for (const Peer role : options.roles) {
    const auto fixed = options.endpoints.find(role);
    const Endpoint endpoint =
        fixed == options.endpoints.end() ? Endpoint{} : runtime::parseEndpoint(fixed->second);
    const auto [owner, isNew] = owners.emplace(endpoint.text(), role);
    if (!isNew && endpoint.port != 0)
      throw badInput("", "{} and {} both have the endpoint {}", owner->second.name(), role.name(),
                     endpoint.text())
          .fix("give each role a port of its own");
    endpoints[role] = endpoint;
  }
  return endpoints;
}

/// The launcher holds a socket for each role, and a role at most one for each other role.
static void reserveDescriptors(size_t roles) {
  constexpr rlim_t kForAllElse = 64;
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  if (limit.rlim_max < roles + kForAllElse)
    throw failure("", "{} roles need {} open files, but the limit is {}", roles,
                  roles + kForAllElse, limit.rlim_max)
        .fix("use fewer roles, or raise `ulimit -Hn`");
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

static std::string randomJobId() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
}

std::string launch(const LaunchOptions &options, const RoleMain &roleMain) {
  const Peer leader = Peer::trainer(0);
  const std::map<Peer, Endpoint> endpoints = chooseEndpoints(options);
  if (!endpoints.contains(leader) || endpoints.size() != options.roles.size())
    throw internalError("a job needs {}, and each role only once", leader.name());
  reserveDescriptors(options.roles.size());

  const std::string jobId = randomJobId();
  Supervisor supervisor(options.timeout);
  for (const Peer role : options.roles)
    supervisor.start(role, [&](ControlSocket &launcher) {
      liveAsRole(role, endpoints.at(role), jobId, options, roleMain, launcher);
    });
  supervisor.awaitListening();

  std::vector<RolesFile::Entry> entries;
  entries.reserve(supervisor.roles().size());
  for (const Supervisor::Role &role : supervisor.roles())
    entries.push_back({.peer = role.peer, .pid = role.pid, .endpoint = role.endpoint});
  const RolesFile rolesFile(options.rolesFile, entries);

  // Even the longest list fits in a socket's buffer, so a stopped role cannot block this.
  ControlSocket::Message bound;
  for (const Supervisor::Role &role : supervisor.roles())
    bound.push_back(role.endpoint);
  for (const Supervisor::Role &role : supervisor.roles())
    role.socket.send(bound);
  return supervisor.awaitEnd(leader);
}

std::string runAlone(const std::string &rolesFile, const RoleMain &roleMain) {
  const Peer self = Peer::trainer(0);
  const RolesFile listed(rolesFile, {{.peer = self, .pid = ::getpid()}});
  return roleMain(self, *runtime::InProcessNetwork().join({.self = self}));
}

} // namespace shardc::tools

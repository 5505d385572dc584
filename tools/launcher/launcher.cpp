#include "tools/launcher/launcher.h"

#include "runtime/kernels/comm/message.h"
#include "runtime/net/keep_alive.h"
#include "runtime/net/listener.h"
#include "runtime/net/sockets.h"
#include "runtime/roles/topology.h"
#include "tools/launcher/current_error.h"
#include "tools/launcher/inherited_file.h"
#include "tools/launcher/restarts.h"
#include "tools/launcher/roles_file.h"
#include "tools/launcher/supervisor.h"

#include <llvm/ADT/ScopeExit.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <random>

namespace shardc::tools {

using runtime::Endpoint;
using runtime::kChief;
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

/// The ports that these roles will ask for by number. Until then, the system could give one to a
/// role that asks for any port, or that dials.
static std::vector<Endpoint> namedEndpoints(llvm::ArrayRef<Peer> roles,
                                            const std::map<Peer, Endpoint> &endpoints,
                                            const LaunchOptions &options) {
  std::vector<Endpoint> named;
  for (const Peer role : roles) {
    if (endpoints.at(role).port != 0)
      named.push_back(endpoints.at(role));
    if (options.metricsEndpoints.contains(role))
      named.push_back(options.metricsEndpoints.at(role));
  }
  return named;
}

/// The launcher holds a socket for each role, and a role at most one for each other role.
static void checkDescriptorLimit(size_t roles, size_t reservedPorts) {
  constexpr rlim_t kForAllElse = 64;
  const rlim_t needed = roles + reservedPorts + kForAllElse;
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  if (limit.rlim_cur < needed)
    throw failure("", "{} roles need {} open files, but the limit is {}", roles, needed,
                  limit.rlim_cur)
        .fix(fmt::format("use fewer roles, or raise `ulimit -{}n`",
                         limit.rlim_cur == limit.rlim_max ? "H" : "S"));
}

static std::string randomSecret() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
}

static void introduceRoles(const Supervisor &supervisor, const RolesFile &rolesFile) {
  std::vector<RolesFile::Entry> entries;
  std::vector<std::string> bound;
  for (const Supervisor::Role &role : supervisor.roles()) {
    entries.push_back({.peer = role.peer, .pid = role.pid, .endpoint = *role.endpoint});
    bound.push_back(*role.endpoint);
  }
  rolesFile.list(entries);
  // Even the longest list fits in a socket's buffer, so a stopped role cannot block this.
  for (const Supervisor::Role &role : supervisor.roles())
    role.socket.send(pack(bound));
}

static InheritedFile writeBriefing(const LaunchOptions &options,
                                   const std::map<Peer, Endpoint> &endpoints,
                                   const std::string &task) {
  Briefing briefing{.links = options.links, .roles = options.roles, .task = task};
  briefing.links.jobId = randomSecret();
  // Spawned roles can share a token that nobody typed. An address beyond loopback still needs one
  // from the user, as a sign that it is meant.
  const auto isLoopback = [](const auto &entry) { return entry.second.isLoopback(); };
  if (briefing.links.security.token.empty() && std::ranges::all_of(endpoints, isLoopback))
    briefing.links.security.token = randomSecret();
  InheritedFile file = InheritedFile::inMemory();
  file.append(pack(briefing));
  return file;
}

std::string launch(const LaunchOptions &options, const RoleProgram &program) {
  const std::map<Peer, Endpoint> endpoints = chooseEndpoints(options);
  if (!endpoints.contains(kChief) || endpoints.size() != options.roles.size())
    throw internalError("a job needs {}, and each role only once", kChief.name());
  const std::vector<Endpoint> named = namedEndpoints(options.roles, endpoints, options);
  checkDescriptorLimit(options.roles.size(), named.size());
  const runtime::ReservedPorts reserved(named);
  const InheritedFile briefing = writeBriefing(options, endpoints, program.task);
  const auto countLauncher = [&](int change) {
    if (options.stop != nullptr)
      options.stop->launchers += change;
  };
  countLauncher(1);
  const auto leave = llvm::make_scope_exit([&] { countLauncher(-1); });

  const RolesFile rolesFile(options.rolesFile);
  for (Restarts restarts(options);; restarts.begin()) {
    Supervisor supervisor(options, program);
    try {
      for (const Peer role : options.roles)
        supervisor.start({.self = role,
                          .peers = options.peersOf(role),
                          .endpoint = endpoints.at(role),
                          .generation = restarts.generation(),
                          .launcher = ::getpid(),
                          .briefingDescriptor = briefing.descriptor()});
      program.onSpawned();
      supervisor.awaitListening();
      introduceRoles(supervisor, rolesFile);
      return supervisor.awaitEnd();
    } catch (const Error &error) {
      restarts.allowOrThrow(error, supervisor.endCause());
    }
  }
}

/// Only trainer 0 writes the file, so the others tell it who they are.
static void gatherRoles(Peer self, const LaunchOptions &options, runtime::Channel &channel,
                        const RolesFile &rolesFile) {
  constexpr const char *kEdge = "control.pid";
  const pid_t own = ::getpid();
  if (self != kChief) {
    sendValues(channel, kChief, kEdge, llvm::ArrayRef(own));
    return;
  }
  std::vector<RolesFile::Entry> entries;
  entries.reserve(options.roles.size());
  for (const Peer role : options.roles)
    entries.push_back(
        {.peer = role,
         .pid = role == self ? own
                             : runtime::MessageReader(channel, role, kEdge).take<pid_t>(1).front(),
         .endpoint = options.endpoints.at(role)});
  runtime::KeepAlive(channel, options.links.timeout).during([&] { rolesFile.list(entries); });
}

void joinAs(Peer self, const LaunchOptions &options,
            llvm::function_ref<void(runtime::Channel &)> work) {
  const std::map<Peer, Endpoint> endpoints = chooseEndpoints(options);
  for (const auto &[role, endpoint] : endpoints)
    if (endpoint.port == 0)
      throw badInput(endpoint.text(), "the other roles could not find {} on a free port",
                     role.name())
          .fix("give each role a fixed port");
  const std::vector<Endpoint> named = namedEndpoints(self, endpoints, options);
  checkDescriptorLimit(options.roles.size(), named.size());
  const runtime::ReservedPorts reserved(named);

  runtime::ChannelOptions links = options.links;
  links.self = self;
  links.peers = options.peersOf(self);
  const RolesFile rolesFile(self == kChief ? options.rolesFile : "");
  for (Restarts restarts(options);; restarts.begin()) {
    links.generation = restarts.generation();
    std::unique_ptr<runtime::Channel> channel;
    bool hasJoined = false;
    try {
      channel = runtime::Listener(endpoints.at(self), links.security,
                                  links.startupTimeout.value_or(links.timeout))
                    .open(links, endpoints);
      channel->connect();
      hasJoined = true;
      gatherRoles(self, options, *channel, rolesFile);
      work(*channel);
      return;
    } catch (...) {
      const Error error = currentError();
      if (channel)
        channel->abort(error.cause());
      EndCause endCause = hasJoined ? EndCause::Failure : EndCause::Final;
      if (error.fault() == Fault::Peer)
        endCause = EndCause::Loss;
      if (isJobStopped() || (options.stop != nullptr && options.stop->signal != 0))
        endCause = EndCause::Final;
      restarts.allowOrThrow(error.place().empty() ? error.at(self.name()) : error, endCause);
    }
  }
}

} // namespace shardc::tools

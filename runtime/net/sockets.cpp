#include "runtime/net/sockets.h"

#include "ir/support/error.h"

#include <ifaddrs.h>
#include <llvm/ADT/ScopeExit.h>
#include <llvm/ADT/StringRef.h>
#include <netdb.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <filesystem>

namespace shardc::runtime {

std::optional<Endpoint> endpointOf(const sockaddr_storage &address) {
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  if ((address.ss_family != AF_INET && address.ss_family != AF_INET6) ||
      ::getnameinfo(reinterpret_cast<const sockaddr *>(&address), sizeof address, host.data(),
                    host.size(), port.data(), port.size(), NI_NUMERICHOST | NI_NUMERICSERV) != 0)
    return std::nullopt;
  llvm::StringRef text = host.data();
  if (text.contains('.'))
    text.consume_front("::ffff:");
  return Endpoint{.address = text.str(), .port = static_cast<uint16_t>(std::stoi(port.data()))};
}

static std::optional<Endpoint> askSocket(int socket, int (*ask)(int, sockaddr *, socklen_t *)) {
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  return ask(socket, reinterpret_cast<sockaddr *>(&address), &size) == 0 ? endpointOf(address)
                                                                         : std::nullopt;
}

static std::optional<Endpoint> endpointOfSocket(int socket) {
  return askSocket(socket, ::getsockname);
}

std::optional<Connection> connectionOf(int socket) {
  const std::optional<Endpoint> own = endpointOfSocket(socket),
                                remote = askSocket(socket, ::getpeername);
  return own && remote ? std::optional(Connection{.own = *own, .remote = *remote}) : std::nullopt;
}

std::vector<Connection> ownConnections() {
  std::error_code problem;
  const std::filesystem::directory_iterator files("/proc/self/fd", problem);
  if (problem)
    throw failure("/proc/self/fd", "cannot list this process's sockets: {}", problem.message())
        .fix("mount /proc, or raise `ulimit -n`");
  std::vector<Connection> connections;
  for (const std::filesystem::directory_entry &file : files)
    if (const auto connection = connectionOf(std::stoi(file.path().filename())))
      connections.push_back(*connection);
  return connections;
}

/// A new socket that is bound or connected to the endpoint, or -1.
static int attachedSocket(int type, int (*attach)(int, const sockaddr *, socklen_t),
                          const Endpoint &endpoint) {
  const addrinfo wanted{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = type};
  addrinfo *found = nullptr;
  if (::getaddrinfo(endpoint.address.c_str(), std::to_string(endpoint.port).c_str(), &wanted,
                    &found) != 0)
    return -1;
  const auto release = llvm::make_scope_exit([&] { ::freeaddrinfo(found); });
  const int socket = ::socket(found->ai_family, type | SOCK_CLOEXEC, 0), on = 1;
  ::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  if (attach(socket, found->ai_addr, found->ai_addrlen) == 0)
    return socket;
  ::close(socket);
  return -1;
}

/// A new socket that is bound to the endpoint and does not listen, or -1.
static int boundSocket(const Endpoint &endpoint) try {
  return attachedSocket(SOCK_STREAM, ::bind, resolve(endpoint, {}));
} catch (const Error &) {
  return -1;
}

bool isOwnHost(const std::string &host) {
  const int socket = boundSocket({.address = host});
  return socket >= 0 && ::close(socket) == 0;
}

std::string interfaceOf(const std::string &address) {
  ifaddrs *all = nullptr;
  ::getifaddrs(&all);
  const auto release = llvm::make_scope_exit([&] { ::freeifaddrs(all); });
  for (const ifaddrs *entry = all; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr)
      continue;
    sockaddr_storage own{};
    std::memcpy(&own, entry->ifa_addr,
                entry->ifa_addr->sa_family == AF_INET6 ? sizeof(sockaddr_in6) : sizeof(sockaddr));
    if (const auto endpoint = endpointOf(own); endpoint && endpoint->address == address)
      return entry->ifa_name;
  }
  // It has all of 127.0.0.0/8, and lists only one address.
  return "lo";
}

Endpoint reserveEndpointFacing(const Endpoint &remote) {
  // Connecting a datagram socket only looks up the route.
  const int route = attachedSocket(SOCK_DGRAM, ::connect, remote);
  const auto closeRoute = llvm::make_scope_exit([&] { ::close(route); });
  std::optional<Endpoint> own = endpointOfSocket(route);
  if (own)
    own = endpointOfSocket(attachedSocket(SOCK_STREAM, ::bind, {.address = own->address}));
  if (!own)
    throw failure("", "this machine has no address that reaches {}", remote.address)
        .fix("check that address, and the network between the machines");
  return *own;
}

ReservedPorts::ReservedPorts(const std::vector<Endpoint> &endpoints) {
  for (const Endpoint &endpoint : endpoints)
    if (const int socket = boundSocket(endpoint); socket >= 0)
      sockets_.push_back(socket);
}

ReservedPorts::~ReservedPorts() {
  for (const int socket : sockets_)
    ::close(socket);
}

} // namespace shardc::runtime

#pragma once

#include "runtime/net/endpoint.h"

#include <sys/socket.h>

#include <optional>
#include <vector>

/// What this machine's kernel knows of addresses. None of these calls another process.
namespace shardc::runtime {

/// Empty unless `address` is an IP address. An IPv4 address is never spelled as IPv6.
std::optional<Endpoint> endpointOf(const sockaddr_storage &address);

struct Connection {
  Endpoint own, remote;
};

/// Empty unless the socket is a connected one of IP.
std::optional<Connection> connectionOf(int socket);

/// This process's IP connections, since Gloo does not show its sockets.
std::vector<Connection> ownConnections();

/// Whether an address, or a name's, is one of this machine's. False for a name that has none.
bool isOwnHost(const std::string &host);

/// The name of the network interface that has this address, which must be this machine's.
std::string interfaceOf(const std::string &address);

/// A free port, on the address from which this machine reaches a numeric endpoint. While this
/// process lives, a listener may ask for that port, and the system gives it to nobody unasked.
Endpoint reserveEndpointFacing(const Endpoint &remote);

/// While it lives, the system gives these ports only to listeners that ask for them by number.
/// An endpoint that cannot be held is skipped, since its listener will say why.
class ReservedPorts {
public:
  explicit ReservedPorts(const std::vector<Endpoint> &endpoints);
  ReservedPorts(const ReservedPorts &) = delete;
  ReservedPorts &operator=(const ReservedPorts &) = delete;
  ~ReservedPorts();

private:
  std::vector<int> sockets_;
};

} // namespace shardc::runtime

#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace shardc::runtime {

/// Where a role listens. Port 0 stands for any free port.
struct Endpoint {
  std::string address = "127.0.0.1"; ///< A host's name, or numeric with no brackets.
  uint16_t port = 0;

  bool isIpv6() const { return address.find(':') != std::string::npos; }
  bool isNumeric() const;
  /// False for any name, since only `resolve` can tell.
  bool isLoopback() const;
  /// This endpoint, with loopback in place of 0.0.0.0 or ::, which can be bound but not dialled.
  Endpoint dialable() const;
  std::string text() const;
  bool operator==(const Endpoint &) const = default;
};

/// Reads "HOST:PORT" without touching the network.
Endpoint parseEndpoint(std::string_view text);

/// Looks up the endpoint's numeric address. Retries for `patience`, since a cluster may publish a
/// name only after its process has started.
Endpoint resolve(const Endpoint &endpoint, std::chrono::duration<double> patience);

} // namespace shardc::runtime

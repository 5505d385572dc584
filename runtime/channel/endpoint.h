#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace shardc::runtime {

/// Where a role listens. Port 0 stands for any free port.
struct Endpoint {
  std::string address = "127.0.0.1"; ///< Numeric, with no brackets.
  uint16_t port = 0;

  bool isIpv6() const { return address.find(':') != std::string::npos; }
  std::string text() const;
  bool operator==(const Endpoint &) const = default;
};

/// Reads "HOST:PORT" without touching the network. Refuses a host that is not loopback.
Endpoint parseEndpoint(std::string_view text);

} // namespace shardc::runtime

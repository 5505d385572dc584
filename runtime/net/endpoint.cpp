#include "runtime/net/endpoint.h"

#include "ir/support/error.h"

#include <arpa/inet.h>
#include <llvm/ADT/ScopeExit.h>
#include <llvm/ADT/StringExtras.h>
#include <netdb.h>

#include <array>
#include <thread>

namespace shardc::runtime {

constexpr size_t kMaxHostNameBytes = 253;

static bool isIpv4(const std::string &host) {
  in_addr address{};
  return ::inet_pton(AF_INET, host.c_str(), &address) == 1;
}

bool Endpoint::isNumeric() const { return isIpv6() || isIpv4(address); }

bool Endpoint::isLoopback() const {
  return address == "::1" || (isIpv4(address) && address.starts_with("127."));
}

Endpoint Endpoint::dialable() const {
  if (address == "0.0.0.0")
    return {.port = port};
  return {.address = address == "::" ? "::1" : address, .port = port};
}

std::string Endpoint::text() const {
  return isIpv6() ? fmt::format("[{}]:{}", address, port) : fmt::format("{}:{}", address, port);
}

static bool isHostName(llvm::StringRef host) {
  const auto isAllowed = [](char c) {
    return llvm::isAlnum(c) || c == '.' || c == '-' || c == '_';
  };
  return host.size() <= kMaxHostNameBytes && llvm::any_of(host, llvm::isAlpha) &&
         llvm::all_of(host, isAllowed);
}

static std::string spellAddress(int family, const void *address) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return ::inet_ntop(family, address, text.data(), text.size());
}

Endpoint parseEndpoint(std::string_view text) {
  const auto malformed = [&](std::string_view why) {
    return badInput("", "'{}' is not an endpoint: {}", text, why)
        .fix("write HOST:PORT, as in 127.0.0.1:7000, node3:7000 or [::1]:7000");
  };
  auto [host, digits] = llvm::StringRef(text).rsplit(':');
  uint16_t port = 0;
  if (digits.getAsInteger(10, port))
    throw malformed("it does not end in a port from 0 to 65535");
  if (host.equals_insensitive("localhost"))
    return {.port = port};

  if (host.starts_with("[") && host.ends_with("]")) {
    in6_addr address{};
    if (::inet_pton(AF_INET6, host.drop_front().drop_back().str().c_str(), &address) != 1)
      throw malformed("its brackets hold no IPv6 address");
    return {.address = spellAddress(AF_INET6, &address), .port = port};
  }
  if (!isIpv4(host.str()) && !isHostName(host))
    throw malformed("its host is neither an address nor a name");
  return {.address = host.str(), .port = port};
}

/// IPv4 comes first, since a name's IPv6 address is often one that only its own link reaches.
static std::string firstAddress(const addrinfo *found) {
  for (const addrinfo *entry = found; entry != nullptr; entry = entry->ai_next)
    if (entry->ai_family == AF_INET)
      return spellAddress(AF_INET,
                          &reinterpret_cast<const sockaddr_in *>(entry->ai_addr)->sin_addr);
  return spellAddress(AF_INET6, &reinterpret_cast<const sockaddr_in6 *>(found->ai_addr)->sin6_addr);
}

Endpoint resolve(const Endpoint &endpoint, std::chrono::duration<double> patience) {
  if (endpoint.isNumeric())
    return endpoint;
  const auto deadline = std::chrono::steady_clock::now() + patience;
  const addrinfo wanted{.ai_socktype = SOCK_STREAM};
  addrinfo *found = nullptr;
  while (const int code = ::getaddrinfo(endpoint.address.c_str(), nullptr, &wanted, &found)) {
    if (std::chrono::steady_clock::now() >= deadline)
      throw failure("", "cannot find the address of '{}': {}", endpoint.address,
                    ::gai_strerror(code))
          .fix("check the name, or give this machine's address in its place");
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
  }
  const auto release = llvm::make_scope_exit([&] { ::freeaddrinfo(found); });
  return {.address = firstAddress(found), .port = endpoint.port};
}

} // namespace shardc::runtime

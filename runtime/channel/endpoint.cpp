#include "runtime/channel/endpoint.h"

#include "ir/support/error.h"

#include <arpa/inet.h>
#include <llvm/ADT/StringExtras.h>

namespace shardc::runtime {

std::string Endpoint::text() const {
  return isIpv6() ? fmt::format("[{}]:{}", address, port) : fmt::format("{}:{}", address, port);
}

static bool isHostName(llvm::StringRef host) {
  return llvm::any_of(host, llvm::isAlpha) &&
         llvm::all_of(host, [](char c) { return llvm::isAlnum(c) || c == '.' || c == '-'; });
}

Endpoint parseEndpoint(std::string_view text) {
  const auto malformed = [&](std::string_view why) {
    return badInput("", "'{}' is not an endpoint: {}", text, why)
        .fix("write HOST:PORT, as in 127.0.0.1:7000 or [::1]:7000");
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
    if (IN6_IS_ADDR_LOOPBACK(&address))
      return {.address = "::1", .port = port};
  } else if (in_addr address{}; ::inet_pton(AF_INET, host.str().c_str(), &address) == 1) {
    if (ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET)
      return {.address = host.str(), .port = port};
  } else if (!isHostName(host)) {
    throw malformed("its host is neither an address nor a name");
  }
  throw badInput("",
                 "'{}' is not a loopback endpoint; links are not encrypted, so roles listen only "
                 "where no other machine can reach them",
                 text)
      .fix("use localhost, [::1] or an address in 127.0.0.0/8");
}

} // namespace shardc::runtime

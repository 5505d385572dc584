#pragma once

#include "runtime/net/endpoint.h"
#include "tests/support/testing.h"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstring>

namespace shardc::runtime {

/// A TCP connection that writes whatever it is given.
class RawCall {
public:
  explicit RawCall(const Endpoint &endpoint) : socket_(::socket(AF_INET, SOCK_STREAM, 0)) {
    const sockaddr_in address{.sin_family = AF_INET,
                              .sin_port = htons(endpoint.port),
                              .sin_addr = {::inet_addr(endpoint.address.c_str())}};
    EXPECT_EQ(::connect(socket_, reinterpret_cast<const sockaddr *>(&address), sizeof address), 0);
  }
  RawCall(const RawCall &) = delete;
  RawCall &operator=(const RawCall &) = delete;
  ~RawCall() { ::close(socket_); }

  void write(const std::string &bytes) const {
    ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
  }

  /// A frame's header and label, or "" once the other end has hung up.
  std::string readFrame() const {
    std::string header = read(16);
    if (header.size() < 16)
      return header;
    uint32_t labelBytes = 0;
    std::memcpy(&labelBytes, &header[4], sizeof labelBytes);
    return labelBytes == 0 ? header : header + read(labelBytes);
  }
  std::string readToEnd() const { return read(1 << 20); }

private:
  std::string read(size_t most) const {
    std::string bytes(most, '\0');
    bytes.resize(std::max<ssize_t>(::recv(socket_, bytes.data(), most, MSG_WAITALL), 0));
    return bytes;
  }

  int socket_;
};

} // namespace shardc::runtime

#include "tools/launcher/control_socket.h"

#include "ir/support/error.h"
#include "ir/support/files.h"
#include "ir/support/packing.h"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <utility>

namespace shardc::tools {

std::pair<ControlSocket, ControlSocket> ControlSocket::makePair() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw failure("", "cannot make a socket for a role: {}", lastSystemError())
        .fix("use fewer roles, or raise `ulimit -n`");
  return {ControlSocket(ends[0]), ControlSocket(ends[1])};
}

ControlSocket::ControlSocket(ControlSocket &&other) noexcept
    : descriptor_(std::exchange(other.descriptor_, -1)), received_(std::move(other.received_)) {}

void ControlSocket::close() {
  if (descriptor_ >= 0)
    ::close(std::exchange(descriptor_, -1));
}

void ControlSocket::send(const std::string &message) const {
  const std::string bytes = pack(message);
  for (std::string_view rest = bytes; !rest.empty();) {
    const ssize_t sent = ::send(descriptor_, rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent >= 0)
      rest.remove_prefix(sent);
    else if (errno != EINTR)
      return;
  }
}

static std::optional<std::string> takeMessage(std::string &bytes) {
  if (bytes.size() < sizeof(size_t) || bytes.size() - sizeof(size_t) < unpack<size_t>(bytes))
    return std::nullopt;
  auto message = unpack<std::string>(bytes);
  bytes.erase(0, sizeof(size_t) + message.size());
  return message;
}

std::optional<std::string> ControlSocket::receiveWith(int flags) {
  while (true) {
    if (std::optional<std::string> message = takeMessage(received_); message || descriptor_ < 0)
      return message;
    std::array<char, 65536> chunk;
    const ssize_t size = ::recv(descriptor_, chunk.data(), chunk.size(), flags);
    if (size > 0)
      received_.append(chunk.data(), size);
    else if (size < 0 && errno == EAGAIN)
      return std::nullopt;
    else if (size == 0 || errno != EINTR)
      close();
  }
}

std::optional<std::string> ControlSocket::tryReceive() { return receiveWith(MSG_DONTWAIT); }

std::optional<std::string> ControlSocket::receive() { return receiveWith(0); }

} // namespace shardc::tools

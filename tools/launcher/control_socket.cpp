#include "tools/launcher/control_socket.h"

#include "ir/support/error.h"
#include "ir/support/files.h"

#include <llvm/Support/DataExtractor.h>
#include <llvm/Support/EndianStream.h>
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

void ControlSocket::send(const Message &message) const {
  std::string bytes;
  llvm::raw_string_ostream stream(bytes);
  llvm::support::endian::Writer writer(stream, llvm::endianness::little);
  writer.write<uint64_t>(message.size());
  for (const std::string &field : message) {
    writer.write<uint64_t>(field.size());
    stream << field;
  }
  for (std::string_view rest = bytes; !rest.empty();) {
    const ssize_t sent = ::send(descriptor_, rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent >= 0)
      rest.remove_prefix(sent);
    else if (errno != EINTR)
      return;
  }
}

static std::optional<ControlSocket::Message> takeMessage(std::string &bytes) {
  llvm::DataExtractor data(bytes, /*IsLittleEndian=*/true, /*AddressSize=*/8);
  llvm::DataExtractor::Cursor cursor(0);
  ControlSocket::Message message;
  for (uint64_t count = data.getU64(cursor); count > 0 && cursor; --count)
    message.emplace_back(data.getBytes(cursor, data.getU64(cursor)));
  if (llvm::errorToBool(cursor.takeError()))
    return std::nullopt;
  bytes.erase(0, cursor.tell());
  return message;
}

std::optional<ControlSocket::Message> ControlSocket::receiveWith(int flags) {
  while (true) {
    if (std::optional<Message> message = takeMessage(received_); message || descriptor_ < 0)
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

std::optional<ControlSocket::Message> ControlSocket::tryReceive() {
  return receiveWith(MSG_DONTWAIT);
}

std::optional<ControlSocket::Message> ControlSocket::receive() { return receiveWith(0); }

} // namespace shardc::tools

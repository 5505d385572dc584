#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace shardc::tools {

/// One end of the socket between the launcher and a role. It carries lists of strings, which may
/// hold any bytes.
class ControlSocket {
public:
  using Message = std::vector<std::string>;

  static std::pair<ControlSocket, ControlSocket> makePair();
  ControlSocket(ControlSocket &&other) noexcept;
  ~ControlSocket() { close(); }

  /// Negative once either end has closed.
  int descriptor() const { return descriptor_; }
  void close();

  /// Does nothing if the other end has gone: whoever is left finds that out by other means.
  void send(const Message &message) const;
  /// The next message, if all of it has arrived.
  std::optional<Message> tryReceive();
  /// Nothing if the other end closes first.
  std::optional<Message> receive();

private:
  explicit ControlSocket(int descriptor) : descriptor_(descriptor) {}

  std::optional<Message> receiveWith(int flags);

  int descriptor_;
  std::string received_;
};

} // namespace shardc::tools

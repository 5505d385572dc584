#pragma once

#include <optional>
#include <string>
#include <utility>

namespace shardc::tools {

/// One end of the socket between the launcher and a role. A message may hold any bytes.
class ControlSocket {
public:
  static std::pair<ControlSocket, ControlSocket> makePair();
  /// Takes over the descriptor.
  explicit ControlSocket(int descriptor) : descriptor_(descriptor) {}
  ControlSocket(ControlSocket &&other) noexcept;
  ~ControlSocket() { close(); }

  /// Negative once either end has closed.
  int descriptor() const { return descriptor_; }

  /// Does nothing if the other end has gone, since the survivor finds that out by other means.
  void send(const std::string &message) const;
  /// The next message, if all of it has arrived.
  std::optional<std::string> tryReceive();
  /// Empty if the other end closes first.
  std::optional<std::string> receive();

private:
  void close();
  std::optional<std::string> receiveWith(int flags);

  int descriptor_;
  std::string received_;
};

} // namespace shardc::tools

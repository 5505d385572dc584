#pragma once

#include "ir/support/error.h"
#include "tools/launcher/control_socket.h"

#include <chrono>
#include <optional>
#include <string>

namespace shardc::tools {

/// What a role tells the launcher: first where it listens, then how it ended.
struct Report {
  using Clock = std::chrono::steady_clock;
  enum class Kind : uint8_t { Listening, Done, Failed, Stopped };

  Kind kind = Kind::Failed;
  std::string text; ///< The endpoint, the result, or the last words of a role that failed.
  std::optional<Error> error;
  /// All processes of a machine share this clock.
  Clock::time_point time = Clock::now();

  ControlSocket::Message encode() const;
  static Report decode(const ControlSocket::Message &message);
};

} // namespace shardc::tools

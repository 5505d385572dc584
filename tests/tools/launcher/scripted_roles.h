#pragma once

#include "ir/support/packing.h"

#include <sys/types.h>

#include <string>

/// The launcher's tests spawn their own executable, whose roles then follow a script.
namespace shardc {
namespace tools {

/// In a sum, each trainer sends the one server its index, and returns the total that comes back.
enum class Plot : uint8_t {
  Sum,
  SumAndEchoText,
  SumAndReadRolesFile,
  /// The server waits until the file that `text` names exists.
  SumAfterGate,
  /// In these five, trainer 1 misbehaves in place of its part in the sum.
  OtherFailsAfterItsEchoes,
  OtherThrowsNoError,
  OtherIsKilled,
  OtherExits,
  OtherIsSuspended,
  /// Trainer 0 suspends the server, sends it more than a socket holds, and closes.
  FloodSuspendedServer,
  AllAreSuspended,
  ServerNeverEnds,
  /// The server suspends trainer 1, and sends `signal` to `target`.
  SignalLauncher,
};

struct Script {
  Plot plot = Plot::Sum;
  int trainers = 0;
  std::string rolesFile, text;
  pid_t target = 0;
  int signal = 0;
};

} // namespace tools

SHARDC_PACKED_FIELDS(tools::Script, plot, trainers, rolesFile, text, target, signal);

namespace tools {

inline Error scriptedError() {
  return badInput("a.csv:7", "bad cell '\xff'").note("job.toml", "here").fix("mend it");
}

} // namespace tools
} // namespace shardc

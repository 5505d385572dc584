#pragma once

#include "tools/launcher/launcher.h"

namespace shardc::tools {

/// What ended a generation, as far as a launcher can tell.
enum class EndCause : uint8_t {
  Final,   ///< The job could not form, or was told to stop.
  Loss,    ///< A process is gone or suspended, which says nothing about the next try.
  Failure, ///< A role gave up, maybe for a reason that will come again.
};

/// Decides whether a job starts again, and counts its generations.
class Restarts {
public:
  explicit Restarts(const LaunchOptions &options) : options_(options) {}

  int generation() const { return generation_; }
  /// Throws the error unless another generation is allowed and could fare better.
  void allowOrThrow(const Error &error, EndCause endCause);
  /// Starts the next generation, once nothing of the last one is left.
  void begin();

private:
  const LaunchOptions &options_;
  int generation_ = 0;
  std::optional<Error> last_;
};

} // namespace shardc::tools

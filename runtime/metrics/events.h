#pragma once

#include "ir/support/diagnostics.h"
#include "runtime/metrics/results.h"

#include <functional>
#include <variant>

/// What a run reports while it works. Events are plain values, so they can cross to another
/// process.
namespace shardc::runtime {

/// Comes about ten times a second at most, and at each tenth of the run.
struct Progress {
  Milestone reached;
  int64_t epochs = 0;
  /// An estimate for the whole run, from 0 to 1.
  double fractionDone = 0;
};

struct Validated {
  int64_t step = 0;
  TestResult result;
};

/// No further step follows. The last checkpoint, a validation and the test may.
struct StepsEnded {
  int64_t step = 0;
};

/// All roles start again from a checkpoint, or from step 0, so progress goes back.
struct Restarted {
  int64_t restarts = 0;
  int64_t step = 0;
};

using RunEvent = std::variant<Diagnostic, Progress, Validated, StepsEnded, Restarted>;
using EventListener = std::function<void(const RunEvent &)>;

/// One JSON object on one line. Its `event` is "warning", "note", "progress", "validated",
/// "steps_ended" or "restarted".
std::string toJson(const RunEvent &event);

} // namespace shardc::runtime

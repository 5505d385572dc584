#pragma once

#include "ir/core/program.h"

#include <optional>

namespace shardc::runtime {

/// What a prediction means, which decides the test metrics.
enum class Scoring : uint8_t {
  Probability,
  Logit,
  Regression,
  /// A row of logits or of probabilities for each label, which is a class number.
  Classes,
};

/// Tells by the shapes of the program's `prediction` and `label`, and by how its loss compares
/// them. Empty where it lacks either output, or no metric suits them.
std::optional<Scoring> scoringOf(const ir::Program &eval);

} // namespace shardc::runtime

#pragma once

#include "ir/core/program.h"

#include <optional>

namespace shardc::ir {

/// What a prediction means, which decides its metrics. An eval program names it so.
enum class Scoring : uint8_t {
  Probability,
  Logit,
  Regression,
  /// A row of logits or of probabilities for each label, which is a class number.
  Classes,
};
constexpr auto namesOf(Scoring) {
  return std::array{"probability", "logit", "estimate", "classes"};
}

/// Tells by their shapes, and by how the loss compares them. Empty where no metric suits them.
std::optional<Scoring> scoringOf(const Program &program, ValueId prediction, ValueId label);

} // namespace shardc::ir

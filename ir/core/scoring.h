#pragma once

#include "ir/core/job.h"
#include "ir/core/output_kinds.h"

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

/// For a job's loss. Empty where no metric suits it.
std::optional<Scoring> scoringOf(LossKind loss, OutputKind output);
/// For a model's own loss: tells by their shapes, and by how the loss compares them. Empty where no
/// metric suits them.
std::optional<Scoring> scoringOf(const Program &program, ValueId prediction, ValueId label);

} // namespace shardc::ir

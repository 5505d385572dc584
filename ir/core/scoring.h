#pragma once

#include "ir/core/job.h"
#include "ir/core/output_kinds.h"

#include <optional>

namespace shardc::ir {

/// What a prediction means, which decides its metrics. The outputs of an eval program carry these
/// names.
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

/// The scoring for a loss that the job names. Empty if no metric suits it.
std::optional<Scoring> scoringOf(LossKind loss, OutputKind output);
/// The scoring for a model's own loss, inferred from the shapes of the prediction and the label and
/// from how the loss compares them. Empty if no metric suits them.
std::optional<Scoring> scoringOf(const Program &program, ValueId prediction, ValueId label);

} // namespace shardc::ir

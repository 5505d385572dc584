#include "ir/core/scoring.h"

#include "ir/core/dataflow.h"

#include <algorithm>

namespace shardc::ir {

std::optional<Scoring> scoringOf(const Program &program, ValueId prediction, ValueId label) {
  if (staticProduct(program.typeOf(prediction).shape) > staticProduct(program.typeOf(label).shape))
    return Scoring::Classes;

  const std::vector<const Op *> sources = definingOps(program);
  // Soft labels name no class to compare with.
  if (const Op *source = sources[prediction]; source != nullptr && source->is("softmax"))
    return std::nullopt;
  const auto original = [&](ValueId value) {
    while (sources[value] != nullptr &&
           (sources[value]->is("reshape") || sources[value]->is("to_float")))
      value = sources[value]->operands.front();
    return value;
  };
  const auto arePaired = [&](const Op &op) {
    return std::ranges::is_permutation(std::array{op.operands[0], op.operands[1]},
                                       std::array{prediction, label}, {}, original, original);
  };
  for (const Op &op : program.ops) {
    if (op.is("bce_with_logits") && arePaired(op))
      return Scoring::Logit;
    if (op.is("sub") && arePaired(op))
      return Scoring::Regression;
  }
  return Scoring::Probability;
}

} // namespace shardc::ir

#include "runtime/report/scoring.h"

#include "ir/core/dataflow.h"

#include <algorithm>

namespace shardc::runtime {

using namespace ir;

std::optional<Scoring> scoringOf(const Program &eval) {
  const Output *prediction = eval.findOutput(output::kPrediction);
  const Output *label = eval.findOutput(output::kLabel);
  if (prediction == nullptr || label == nullptr)
    return std::nullopt;
  if (staticProduct(eval.typeOf(prediction->value).shape) >
      staticProduct(eval.typeOf(label->value).shape))
    return Scoring::Classes;

  const std::vector<const Op *> sources = definingOps(eval);
  // Soft labels name no class to compare with.
  if (const Op *source = sources[prediction->value]; source != nullptr && source->is("softmax"))
    return std::nullopt;
  const auto original = [&](ValueId value) {
    while (sources[value] != nullptr &&
           (sources[value]->is("reshape") || sources[value]->is("to_float")))
      value = sources[value]->operands.front();
    return value;
  };
  const auto arePaired = [&](const Op &op) {
    return std::ranges::is_permutation(std::array{op.operands[0], op.operands[1]},
                                       std::array{prediction->value, label->value}, {}, original,
                                       original);
  };
  for (const Op &op : eval.ops) {
    if (op.is("bce_with_logits") && arePaired(op))
      return Scoring::Logit;
    if (op.is("sub") && arePaired(op))
      return Scoring::Regression;
  }
  return Scoring::Probability;
}

} // namespace shardc::runtime

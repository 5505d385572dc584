#include "runtime/metrics/heads.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::runtime {

using namespace ir;

static Head headOf(const Program &eval, const std::string &suffix) {
  Head head{.name = suffix.empty() ? "" : suffix.substr(1),
            .loss = output::kLoss + suffix,
            .label = output::kLabel + suffix};
  const auto width = [&](const Output *output) {
    return staticProduct(eval.typeOf(output->value).shape);
  };
  const Output *label = eval.findOutput(head.label);
  const auto meanings = namesOf(Scoring{});
  for (const auto [index, meaning] : llvm::enumerate(meanings))
    if (const Output *prediction = eval.findOutput(meaning + suffix); prediction && label) {
      head.prediction = prediction->name;
      head.scoring = static_cast<Scoring>(index);
      head.isBinary = head.scoring != Scoring::Regression && width(prediction) <= 2 * width(label);
      const Shape &labels = eval.typeOf(label->value).shape;
      if (head.isBinary && !labels.empty() && labels.front() == Dim::batch())
        head.tasks = width(label);
    }
  return head;
}

std::vector<Head> headsOf(const Program &eval) {
  std::vector<Head> heads{headOf(eval, "")};
  const std::string prefix = std::string(output::kLoss) + output::kOfOneLoss;
  for (const Output &output : eval.outputs)
    if (output.name.starts_with(prefix))
      heads.push_back(headOf(eval, output.name.substr(prefix.size() - 1)));
  return heads;
}

} // namespace shardc::runtime

#include "runtime/metrics/heads.h"

#include "ir/support/error.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::runtime {

using namespace ir;

/// The job's losses take a softmax's logits, but a model's own may give the softmax to be scored.
static bool scoresProbabilities(const Module &plan) {
  const Program *own = plan.findProgram(Role::Model, phase::kLoss);
  const Output *prediction = own != nullptr ? own->findOutput(output::kPrediction) : nullptr;
  if (prediction == nullptr)
    return false;
  const OutputKind kind = outputKindOf(*own, prediction->value);
  return kind == OutputKind::Distribution || kind == OutputKind::Probability;
}

static Head headOf(const Module &plan, const Program &eval, const std::string &suffix) {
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
      head.hasGroups = head.isBinary && !plan.job->eval.groupBy.empty() && !labels.empty() &&
                       labels.front().symbol == kBatchSymbol;
      head.isDistribution = head.scoring == Scoring::Classes && scoresProbabilities(plan);
    }
  return head;
}

std::vector<Head> headsOf(const Module &plan, const Program &eval) {
  std::vector<Head> heads{headOf(plan, eval, "")};
  const std::string prefix = std::string(output::kLoss) + output::kOfOneLoss;
  for (const Output &output : eval.outputs)
    if (output.name.starts_with(prefix))
      heads.push_back(headOf(plan, eval, output.name.substr(prefix.size() - 1)));
  if (const EvalSpec &spec = plan.job->eval;
      !spec.groupBy.empty() && llvm::none_of(heads, std::mem_fn(&Head::hasGroups)))
    throw badInput(spec.place, "`group_by` is for `gauc`, but no loss has labels of two classes")
        .fix("remove it; the queries of [retrieval] have a `group_by` of their own");
  return heads;
}

} // namespace shardc::runtime

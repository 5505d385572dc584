#include "ir/core/dataflow.h"
#include "ir/core/grad_builder.h"
#include "ir/support/text.h"
#include "passes/needs.h"
#include "passes/passes.h"
#include "passes/train/running_means.h"

namespace shardc::passes {

using namespace ir;

static void noteUntrained(const Module &module, const std::map<std::string, ValueId> &gradients) {
  Strings untrained;
  for (const Parameter &parameter : module.parameters)
    if (!parameter.frozen && !gradients.contains(parameter.name))
      untrained.push_back(parameter.name);
  if (!untrained.empty())
    remark(module.file, fmt::format("the loss does not depend on {}, which will not be trained",
                                    quotedList(untrained)));
}

void deriveBackward(Module &module) {
  Program &step = needStep(module);
  if (!gradientsOf(step).empty())
    return;
  needDedupedIds(module);
  const Output *objective = step.findOutput(output::kObjective);
  if (objective == nullptr || step.typeOf(objective->value) != Type::f32({}))
    throw lacks(module, "an output 'objective' of type f32[] in model.step", "attach-loss");

  const RunningMeans runningMeans(module, step);
  GradBuilder b(module, step);
  std::map<std::string, ValueId> gradients = b.differentiate(objective->value);
  if (gradients.empty())
    throw badInput(module.file, "there is nothing to train: no parameter that is not frozen "
                                "reaches the loss")
        .fix("shorten `frozen`, or export the model with its weights as initializers");
  runningMeans.addTo(gradients, b);
  noteUntrained(module, gradients);
  for (const auto &[parameter, gradient] : gradients)
    b.rename(b.add("gradient", {gradient}, {{"parameter", parameter}}), gradientName(parameter));

  std::erase_if(step.outputs, [](const Output &out) { return out.name == output::kObjective; });
  removeDeadCode(step);
}

} // namespace shardc::passes

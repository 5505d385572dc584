#include "ir/core/op_def.h"
#include "ir/ops/optimizer.h"
#include "passes/distribute/lowering.h"

#include <llvm/ADT/STLExtras.h>

#include <set>

namespace shardc::passes {

using namespace ir;

/// Moves the step's serve_pull into a program of its own, which runs for one trainer at a time.
static Program pullProgram(const Module &module, Program &step) {
  const auto serve = llvm::find_if(step.ops, [](const Op &op) { return op.is("serve_pull"); });
  if (serve == step.ops.end())
    return {.phase = "pull"};
  Attributes route = serve->attributes;
  route["max_staleness"] = int64_t{module.cluster.maxStaleness.value_or(-1)};
  step.ops.erase(serve);
  return programOfOneOp(module, "pull", "serve_next_pull", route);
}

/// Servers take pushes in different orders, so they cannot work out a norm together. Gives the
/// gradients as the trainer must send them, and has the updates take those.
static ValuesByParameter clipOnTrainer(Builder &b, UpdatePhase &updates) {
  ValuesByParameter sent = updates.gradients();
  std::set<ValueId> constants;
  for (const Op &op : b.program().ops)
    if (op.is("constant"))
      constants.insert(op.results.front());
  for (Op &op : updates.ops()) {
    if (op.def->effect != Effect::UpdatesParameters)
      continue;
    const ValueId scale = op.operands[kUpdateGradientScale];
    if (constants.contains(scale))
      continue;
    op.operands[kUpdateGradientScale] = b.scalar(1);
    for (const auto [name, gradient] : llvm::zip(
             op.get<Strings>("parameters"), llvm::drop_begin(op.operands, kUpdateFirstGradient))) {
      sent[name] = gradient = b.add("scale_gradient", {gradient, scale});
      b.rename(gradient, gradientName(name) + ".clipped");
    }
  }
  return sent;
}

/// Pushes that wait together are added up, which a mean must not be. So a mean is multiplied by its
/// examples, and the server divides again. Gives the multiplied values.
static Values weighMeans(Builder &b, UpdatePhase &updates, ValuesByParameter &sent) {
  Values weighed;
  for (Op &op : updates.ops()) {
    if (!op.is(kAccumulate) || op.get<int64_t>("of_means") == 0)
      continue;
    const ValueId examples = b.add("batch_size", {}, {{"own", int64_t{1}}});
    for (const auto [name, mean] : llvm::zip(op.get<Strings>("parameters"),
                                             llvm::drop_begin(op.operands, kUpdateFirstGradient))) {
      sent[name] = mean = b.add("scale_gradient", {mean, examples});
      b.rename(mean, gradientName(name) + ".weighed");
      weighed.push_back(mean);
    }
  }
  return weighed;
}

void lowerAsyncStep(Module &module, Program &step, std::vector<Program> &added) {
  UpdatePhase updates(module, step, /*takesClip=*/false);
  Builder b(module, step);
  ValuesByParameter gradients = clipOnTrainer(b, updates);
  const Values means = weighMeans(b, updates, gradients);
  const ValueId examples = b.add("example_count", {}, {{"own", int64_t{1}}});
  b.rename(examples, "examples");
  ValueMap onServer = addPush(module, b, gradients, examples);
  if (!onServer.contains(examples))
    throw lacks(module, "the step counter's context", "build-contexts");

  // An empty local batch is pushed all the same, since the servers count each trainer's steps.
  b.addOp("skip_unless", {onServer.at(examples)});
  onServer[updates.counter()] = addBatchTally(module, b, onServer.at(examples));
  for (const ValueId mean : means) {
    const ValueId each = b.add("div", {b.scalar(1), b.add("to_float", {onServer.at(examples)})});
    onServer[mean] = b.add("scale_gradient", {onServer.at(mean), each});
  }
  countUpdates(b, updates);
  updates.putBack(onServer);

  added.push_back(pullProgram(module, step));
  added.push_back(programOfOneOp(module, phase::kFinish, "flush_pushes"));
}

} // namespace shardc::passes

#include "ir/import/paddle/training.h"

#include "ir/core/dataflow.h"
#include "ir/core/grad_builder.h"
#include "ir/import/paddle/training_parts.h"
#include "ir/ops/optimizer.h"
#include "ir/support/text.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::ir::paddle {

static bool isKnownType(const Node &node) {
  return mayBeBackward(node.type) || mayBeOptimizer(node.type) || mayChangeGradient(node.type) ||
         mayBeSchedule(node.type);
}

/// Paddle leaves some of a schedule's ops unused, such as the conditions of a switch's last case.
static bool isIdleSchedule(const Module &module, const Node &node) {
  return (node.role() & role::kSchedule) != 0 && mayBeSchedule(node.type) &&
         llvm::none_of(namesIn(node.outputs), [&](const std::string &name) {
           return module.findParameter(name) != nullptr;
         });
}

/// The parameters for which `op_role_var` or a backward op names a gradient.
static std::set<std::string> pairedParameters(const Module &module, const TrainingGraph &graph) {
  std::set<std::string> paired;
  for (const Node &node : graph.program().nodes()) {
    const auto pairs = node.get<Strings>("op_role_var");
    for (size_t index = 0; node.role() == role::kBackward && index + 1 < pairs.size(); index += 2)
      paired.insert(pairs[index]);
  }
  for (const Parameter &parameter : module.parameters)
    if (graph.isEverWritten(gradientName(parameter.name)))
      paired.insert(parameter.name);
  return paired;
}

/// Throws unless the loss, as we derive it, gives a gradient to all that the program trains.
static void checkDerivedPairs(const Module &module, const Program &main,
                              const std::set<std::string> &trained) {
  const ir::Program *loss = module.findProgram(Role::Model, phase::kLoss);
  if (loss == nullptr)
    return;
  ir::Program scratch = *loss;
  for (const Op &op : scratch.ops)
    if (op.is("when_training"))
      replaceUses(scratch, {{op.results.front(), op.operands.front()}});
  const std::map<std::string, ValueId> derived =
      GradBuilder(module, scratch).differentiate(loss->findOutput(output::kObjective)->value);
  Strings missing;
  std::ranges::copy_if(trained, std::back_inserter(missing),
                       [&](const std::string &name) { return !derived.contains(name); });
  if (!missing.empty())
    throw badInput(main.file, "the program trains {}, to which its loss gives no gradient",
                   quotedList(missing))
        .fix("save the program as `minimize` left it, with one loss");
}

/// A statistic, such as data_norm's, already has its update set.
static void setOptimizers(Module &module, const std::set<std::string> &trained,
                          const Updates &updates) {
  Strings statistics;
  for (Parameter &parameter : module.parameters) {
    const auto update = updates.find(parameter.name);
    if (parameter.update.kind == kAccumulate.text()) {
      if (update != updates.end())
        statistics.push_back(parameter.name);
      continue;
    }
    parameter.frozen |= !trained.contains(parameter.name);
    if (update != updates.end())
      parameter.update = update->second.optimizer;
  }
  if (!statistics.empty())
    warn(module.file, fmt::format("each batch adds to {}, as on Paddle's servers; the program's "
                                  "optimizer and clip, which take them for weights, leave them out",
                                  quotedList(statistics)));
}

static void checkNoScheduler(const Program &startup, const ImportOptions &options) {
  if (options.job != nullptr && options.job->optimizer &&
      (options.job->optimizer->schedule || options.job->optimizer->dense.settings.contains("lr")))
    return;
  if (std::ranges::any_of(startup.nodes(), &Node::startsScheduler))
    options.refuseToTrain(
        badInput(startup.file, "the learning rate follows an LRScheduler, which lives in Python, "
                               "and this program has only its first value")
            .fix("give [optimizer] a `schedule`, or an `lr` for a constant learning rate"));
}

void readTraining(Module &module, const Program &main, const Program *startup,
                  const SavedValues &saved, const ImportOptions &options) {
  TrainingGraph graph(main, startup, saved);
  explainBackward(graph);
  Updates updates = readOptimizers(graph);
  readGradientChanges(graph, updates);
  readLearningRates(graph, updates, module);
  for (const Node &node : main.nodes())
    if (!node.isForward() && !graph.isExplained(node) && !isIdleSchedule(module, node))
      throw graph.refusal(
          node, "is no gradient, clip, regulariser, schedule or update that shardc knows");

  if (startup != nullptr && !updates.empty())
    checkNoScheduler(*startup, options);

  const auto updated = llvm::make_first_range(updates);
  const std::set<std::string> trained = updates.empty()
                                            ? pairedParameters(module, graph)
                                            : std::set<std::string>(updated.begin(), updated.end());
  if (trained.empty())
    return;
  setOptimizers(module, trained, updates);
  loadOptimizerState(graph, updates, module, options);
  checkDerivedPairs(module, main, trained);
}

std::vector<std::string> unsupportedTrainingOps(const Program &program) {
  std::set<std::string> types;
  for (const Block &block : program.blocks)
    for (const Node &node : block.nodes)
      if (!node.isForward() && !isKnownType(node))
        types.insert(node.type);
  return {types.begin(), types.end()};
}

} // namespace shardc::ir::paddle

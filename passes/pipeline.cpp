#include "passes/pipeline.h"

#include "ir/core/dataflow.h"
#include "ir/core/verifier.h"
#include "ir/support/error.h"
#include "ir/support/text.h"
#include "passes/analysis/chosen_outputs.h"
#include "passes/passes.h"

#include <array>

namespace shardc::passes {

using namespace ir;

llvm::ArrayRef<Pass> allPasses() {
  static constexpr auto kPasses = std::to_array<Pass>({
      {.name = "bind-job", .run = bindJob},
      {.name = "default-initializers", .run = defaultInitializers},
      {.name = "attach-loss", .run = attachLoss},
      {.name = "attach-towers", .run = attachTowers},
      {.name = "choose-branches", .run = chooseBranches},
      {.name = "dedup-ids", .run = dedupIds},
      {.name = "cut-stages", .run = cutStages},
      {.name = "simplify", .run = simplify},
      {.name = "derive-backward", .run = deriveBackward},
      {.name = "merge-pairs", .run = mergePairs},
      {.name = "insert-updates", .run = insertUpdates},
      {.name = "choose-placements", .run = choosePlacements},
      {.name = "place", .run = place},
      {.name = "build-contexts", .run = buildContexts},
      {.name = "analyze-sharding", .run = analyzeSharding},
      {.name = "insert-comm", .run = insertComm},
      {.name = "split-stages", .run = splitStages},
      {.name = "split-roles", .run = splitRoles},
      {.name = "overlap", .run = overlap},
      {.name = "assign-devices", .run = assignDevices},
      {.name = "key-ids", .run = keyIds},
      {.name = "insert-copies", .run = insertCopies},
      {.name = "fuse", .run = fuse},
      {.name = "plan-memory", .run = planMemory},
      {.name = "verify-cluster", .run = [](Module &module) { verifyCluster(module); }},
  });
  return kPasses;
}

std::vector<Pass> passesNamed(llvm::ArrayRef<std::string> names) {
  Strings known;
  for (const Pass &pass : allPasses())
    known.emplace_back(pass.name);
  std::vector<Pass> passes;
  for (const std::string &name : names) {
    const auto found = std::ranges::find(known, name);
    if (found == known.end())
      throw badInput("--passes", "unknown pass '{}'", name).fix(suggest(name, known));
    passes.push_back(allPasses()[found - known.begin()]);
  }
  return passes;
}

void runPasses(Module &module, llvm::ArrayRef<Pass> passes) {
  for (const Pass &pass : passes) {
    pass.run(module);
    try {
      verify(module);
    } catch (const Error &error) {
      throw internalError("the pass {} broke the module: {}", pass.name, error.cause())
          .at(error.place());
    }
  }
}

static void run(Module &module, llvm::ArrayRef<std::string> names) {
  runPasses(module, passesNamed(names));
}

static void runUnverified(Module &module, llvm::ArrayRef<std::string> names) {
  for (const Pass &pass : passesNamed(names))
    pass.run(module);
}

using Runner = void (*)(Module &, llvm::ArrayRef<std::string>);

static void emitRoles(Module &module, Runner runAll = run) {
  // At most one of these two has work to do: split-roles declines what split-stages has split.
  runAll(module, {"split-stages", "split-roles"});
  // overlap moves ops, fuse marks runs of neighbouring ops, and plan-memory needs the final order.
  runAll(module, {"overlap", "fuse", "plan-memory"});
  // Last, so that the plan that is checked is the plan that runs.
  runAll(module, {"verify-cluster"});
}

static std::vector<TableChoice> emitTraining(Module &module, const PlacementFacts &facts,
                                             Runner runAll) {
  // The job may resize a table or give it an initializer, so the defaults come second.
  runAll(module, {"bind-job", "default-initializers"});
  // The programs that will run get their final forward ops, which the next passes analyse.
  runAll(module, {"attach-loss", "attach-towers", "choose-branches"});
  // Both rewrite the forward pass, so that differentiation gives row-sparse gradients and the
  // backward transfers between stages. A table's lookups must be whole before a stage gets them.
  runAll(module, {"dedup-ids", "cut-stages"});
  // Stages are cut at the model's own values, which simplify may remove. Its first run gives the
  // fused ops their own gradients, and its second tidies up the backward pass.
  runAll(module, {"simplify", "derive-backward", "simplify"});
  // Now model.step is the step of one process. All later passes only distribute its ops.
  runAll(module, {"merge-pairs", "insert-updates"});
  // The next pass's verification covers this one too.
  std::vector<TableChoice> choices = choosePlacementsFrom(module, facts);
  // The groups on servers get their sections, and the contexts describe the messages to them.
  runAll(module, {"place", "build-contexts"});
  // Communication goes where a partial sum must become a total, so the analysis comes first.
  runAll(module, {"analyze-sharding", "insert-comm"});
  emitRoles(module, runAll);
  return choices;
}

std::vector<TableChoice> compileForTraining(Module &module, const PlacementFacts &facts) {
  return emitTraining(module, facts, run);
}

std::vector<TableChoice> compileForEstimate(Module &module, const PlacementFacts &facts) {
  return emitTraining(module, facts, runUnverified);
}

Module lowerForDevice(Module plan, DeviceKind device) {
  for (Parameter &parameter : plan.parameters)
    parameter.initial = parameter.initialIds = {};
  if (device != plan.device) {
    plan.device = device;
    // Fusions and buffers each belong to one device, so they come after the devices and the copies.
    run(plan, {"assign-devices", "key-ids", "insert-copies", "fuse", "plan-memory"});
  }
  return plan;
}

void compileForEvaluation(Module &module) {
  run(module, {"bind-job", "attach-loss", "attach-towers", "choose-branches", "dedup-ids"});
  std::erase_if(module.programs,
                [](const Program &program) { return program.phase == phase::kStep; });
  run(module, {"simplify"});
  emitRoles(module);
}

Program predictionProgram(const Module &module, const Strings &outputs) {
  const Program *forward = module.findProgram(Role::Model, phase::kForward);
  if (forward == nullptr)
    throw badInput(module.file, "this has parameters but no model: it lacks @model.forward")
        .fix("to get the weights alone, export them to a .safetensors file");
  Program predict = outputs.empty() ? *forward : withOutputs(*forward, outputs, "--outputs");
  predict.phase = phase::kPredict;
  chooseBranchesIn(predict);
  removeDeadCode(predict);
  return predict;
}

void compileForPrediction(Module &module, const Strings &outputs) {
  run(module, {"bind-job"});
  module.programs.push_back(predictionProgram(module, outputs));
  run(module, {"dedup-ids", "simplify"});
  emitRoles(module);
}

} // namespace shardc::passes

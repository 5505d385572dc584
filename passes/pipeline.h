#pragma once

#include "ir/core/module.h"
#include "passes/table_choice.h"

#include <llvm/ADT/ArrayRef.h>

#include <string_view>
#include <vector>

namespace shardc::passes {

struct Pass {
  std::string_view name;
  void (*run)(ir::Module &);
};

llvm::ArrayRef<Pass> allPasses();
/// Throws for an unknown name.
std::vector<Pass> passesNamed(llvm::ArrayRef<std::string> names);

/// Verifies the module after each pass, and names the pass that broke it.
void runPasses(ir::Module &module, llvm::ArrayRef<Pass> passes);

/// Each turns a model with its job and cluster into a plan. In `auto`, the result says why each
/// table is where it is.
std::vector<TableChoice> compileForTraining(ir::Module &module, const PlacementFacts &facts = {});
void compileForEvaluation(ir::Module &module);
void compileForPrediction(ir::Module &module, const ir::Strings &outputs = {});
/// The training plan, for estimating its costs. Skipping the verifier after each pass halves the
/// time. This pipeline still refuses what `compileForTraining` would.
std::vector<TableChoice> compileForEstimate(ir::Module &module, const PlacementFacts &facts = {});

/// The programs of a plan, as a process with this device runs them. The pipelines above lower for
/// the CPU, and their plan is the one to store, to fingerprint and to take initial values from: the
/// result has none, so that it does not keep them in memory.
ir::Module lowerForDevice(ir::Module plan, ir::DeviceKind device);

/// What model.forward computes outside training, for these outputs or else for all. The job must be
/// bound.
ir::Program predictionProgram(const ir::Module &module, const ir::Strings &outputs = {});

} // namespace shardc::passes

#pragma once

#include "ir/core/module.h"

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

/// Gives an imported model's embedding tables the kinds and sizes that its job asks for, so that a
/// weights file fits them. A table that becomes hashed loses its rows, unless `hasWeights` says
/// that the importer read them from the job's weights.
void prepareForWeights(ir::Module &module, bool hasWeights);

/// Repairs the model inside a plan or checkpoint of 0.1.0, which could take a hashed id for a
/// number or round an id. The model needs its job. Gives whether any op changed.
bool repairStoredIds(ir::Module &model);

/// Each turns a model with its job and cluster into a plan.
void compileForTraining(ir::Module &module);
void compileForEvaluation(ir::Module &module);
void compileForPrediction(ir::Module &module);
/// The training plan, for estimating its costs. Skipping the verifier after each pass halves the
/// time. This pipeline still refuses what `compileForTraining` would.
void compileForEstimate(ir::Module &module);

/// The programs of a plan, as a process with this device runs them. The pipelines above lower for
/// the CPU, and their plan is the one to store, to fingerprint and to take initial values from: the
/// result has none, so that it does not keep them in memory.
ir::Module lowerForDevice(ir::Module plan, ir::DeviceKind device);

/// What model.forward computes outside training. The job must be bound.
ir::Program predictionProgram(const ir::Module &module);

} // namespace shardc::passes

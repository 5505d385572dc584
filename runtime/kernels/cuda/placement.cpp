#include "runtime/kernels/cuda/placement.h"

#include "ir/core/fusion.h"
#include "ir/core/placement.h"
#include "runtime/kernels/comm/collective_kernels.h"
#include "runtime/kernels/comm/comm_kernels.h"
#include "runtime/kernels/cuda/ops/gpu_kernels.h"
#include "runtime/kernels/cuda/values.h"

#include <llvm/ADT/STLExtras.h>

#include <set>

namespace shardc::runtime::cuda {

static bool isAlwaysOnHost(const ir::OpDef &def) {
  static const std::set<std::string_view> bookkeeping{
      // Ids and other integers.
      "distinct_ids", "example_keys", "iota", "to_float", "to_int", "wrap",
      // What follows from the step's number alone.
      "step_schedule", "plateau_schedule", "step_count", "batch_size", "example_count", "tally",
      "skip_unless", "track",
      // The host's shards: those to start from, and copies of the servers'.
      "initialize", "assign", "keep_base", "take_deltas"};
  if (collectiveKernels().contains(def.name))
    return false;
  return def.storage == ir::Storage::View || commKernels().contains(def.name) ||
         bookkeeping.contains(def.name);
}

bool canRunWithGpu(const ir::OpDef &def) {
  return def.role == ir::Role::Server || ir::marksFusion(def) || isAlwaysOnHost(def) ||
         collectiveKernels().contains(def.name) || allGpuKernels().contains(def.name);
}

static bool usesServedParameter(const ir::OpView &view, const ir::ServedParameters &served) {
  const auto isServed = [&](const std::string &name) { return served.contains(name); };
  if (view.op.def->effect == ir::Effect::ReadsParameters)
    return isServed(view.get<std::string>("parameter"));
  return view.op.def->effect == ir::Effect::UpdatesParameters &&
         llvm::any_of(view.get<ir::Strings>("parameters"), isServed);
}

static bool mustBeOnHost(const ir::OpView &view, const ir::ServedParameters &served) {
  const ir::Op &op = view.op;
  if (collectiveKernels().contains(op.name()))
    return false;
  const bool makesIntegers =
      !op.results.empty() && view.result().dtype == ir::DType::I64 && !op.is("sum_squares");
  return makesIntegers || isAlwaysOnHost(*op.def) || usesServedParameter(view, served);
}

/// The operands whose elements the host reads.
static ir::Values readByHost(const ir::Op &op, Side side) {
  if (op.def->storage == ir::Storage::View)
    return {};
  if (side == Side::Host)
    return op.operands;
  if (op.def->effect == ir::Effect::UpdatesParameters || op.is("bce") || op.is("bce_grad") ||
      op.is("bce_with_logits"))
    return {op.operands[1]};
  return {};
}

/// For each value, whether it follows from the batch and constants alone.
static std::vector<bool> valuesFromBatch(const ir::Program &program) {
  std::vector<bool> isFromBatch(program.values.size(), true);
  for (const ir::Op &op : program.ops) {
    const bool isPure = op.def->effect == ir::Effect::None && !op.def->isCollective;
    const bool follows =
        isPure && llvm::all_of(op.operands, [&](ir::ValueId value) { return isFromBatch[value]; });
    for (const ir::ValueId result : op.results)
      isFromBatch[result] = follows;
  }
  return isFromBatch;
}

std::vector<Side> placeOps(const ir::Module &plan, const ir::Program &program) {
  const std::vector<bool> isFromBatch = valuesFromBatch(program);
  const auto isScalar = [&](ir::ValueId value) {
    const ir::Shape &shape = program.typeOf(value).shape;
    return ir::isStatic(shape) && ir::staticProduct(shape) == 1;
  };
  const ir::ServedParameters served(plan);
  std::vector<bool> isWantedOnHost(program.values.size());
  std::vector<Side> sides(program.ops.size());
  for (size_t index = sides.size(); index-- > 0;) {
    const ir::Op &op = program.ops[index];
    const bool isWanted = !op.results.empty() && isWantedOnHost[op.results.front()];
    // Computing these on the GPU would cost a launch, or make the host wait for them.
    const bool isBetterOnHost =
        !op.results.empty() && isFromBatch[op.results.front()] && !op.is("constant") &&
        !op.is("sum_squares") &&
        (isWanted || (isScalar(op.results.front()) && llvm::all_of(op.operands, isScalar)));
    sides[index] =
        isBetterOnHost || mustBeOnHost({.module = plan, .program = program, .op = op}, served)
            ? Side::Host
            : Side::Gpu;
    for (const ir::ValueId operand : readByHost(op, sides[index]))
      isWantedOnHost[operand] = true;
    if (isWanted && op.def->storage == ir::Storage::View)
      isWantedOnHost[viewedBy(op)] = true;
  }
  return sides;
}

} // namespace shardc::runtime::cuda

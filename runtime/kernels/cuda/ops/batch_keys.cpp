#include "runtime/kernels/cuda/ops/batch_keys.h"

#include "ir/core/dataflow.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::runtime::cuda {

KeyedSums::KeyedSums(const ir::Program &program, const ir::Op &op)
    : operands_(op.operands), lists_(op.get<ir::Ints>("lists")),
      width_(staticProduct(llvm::ArrayRef(program.typeOf(op.results.front()).shape).drop_front())) {
}

PendingSums KeyedSums::describe(const GpuCall &call) {
  const BatchKeys &keys = BatchKeys::of(call.workspace()[operands_.front()]);
  const auto [begin, end] = std::ranges::equal_range(
      keys.listsOnHost, keys.listsOnHost[lists_.front()].firstKey, {}, &KeyList::firstKey);
  const int64_t first = begin - keys.listsOnHost.begin();
  gradients_.assign(end - begin, nullptr);
  for (const auto [list, gradient] : llvm::zip_equal(lists_, llvm::drop_begin(operands_)))
    gradients_.at(list - first) = call.workspace()[gradient].f32();

  Runs runs = keys.runs;
  runs.range += first;
  PendingSums sums = PendingSums::ofRuns(call.queue, runs, keys.lists + first, gradients_, width_);
  sums.mostRuns = call.queue.steadySize(end[-1].first + end[-1].count - begin->first);
  sums.reservePieces(call.queue, pieces_, sums.mostRuns);
  return sums;
}

std::vector<std::optional<KeyedSums>> tableGradientsOf(const ir::OpView &op) {
  const std::vector<const ir::Op *> definitions = definingOps(op.program);
  std::vector<std::optional<KeyedSums>> sums(op.operandCount());
  for (auto [own, operand] : llvm::zip_equal(sums, op.op.operands)) {
    const ir::Op *source = definitions[operand];
    if (source != nullptr && source->is("gradient"))
      source = definitions[source->operands.front()];
    if (source != nullptr && source->is("table_gradient"))
      own.emplace(op.program, *source);
  }
  return sums;
}

} // namespace shardc::runtime::cuda

#include "runtime/kernels/common/dropped_rows.h"

#include "ir/core/devices.h"
#include "ir/ops/optimizer.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/STLExtras.h>

namespace shardc::runtime {

std::vector<const Shard *> tablesThatDropRows(const ir::OpView &squares, const KernelState &state) {
  std::vector<const Shard *> tables(squares.operandCount());
  llvm::DenseMap<ir::ValueId, size_t> operands;
  for (const auto [index, value] : llvm::enumerate(squares.op.operands))
    if (squares.operand(index).isRowSparse())
      operands[value] = index;
  if (operands.empty())
    return tables;
  // The update may run on the other device, and so take the gradient before or after a copy.
  for (const ir::Op &copy : llvm::make_filter_range(squares.program.ops, ir::isCopy))
    for (const auto [from, to] : llvm::zip(copy.operands, copy.results))
      for (const auto &[known, other] : {std::pair(from, to), std::pair(to, from)})
        if (operands.contains(known))
          operands.insert({other, operands.lookup(known)});
  for (const ir::Op &update : squares.program.ops) {
    if (update.def->effect != ir::Effect::UpdatesParameters)
      continue;
    for (const auto [name, gradient] :
         llvm::zip(update.get<ir::Strings>("parameters"),
                   llvm::drop_begin(update.operands, ir::kUpdateFirstGradient)))
      if (operands.contains(gradient) && mayDropGradients(squares.parameter(name)))
        tables[operands[gradient]] = &state.parameters.at(name);
  }
  return tables;
}

} // namespace shardc::runtime

// Costs are for one example, in floats touched.
#include "tools/driver/input_share.h"

#include "ir/core/op_def.h"

namespace shardc::tools {

static double elementsOfAnExample(const ir::Shape &shape) {
  return ir::isStatic(shape) ? 0 : static_cast<double>(ir::staticProduct(shape));
}

static double multiplyAddsOfAnExample(const ir::Program &program, const ir::Op &op) {
  const ir::Shape &result = program.typeOf(op.results.front()).shape;
  if (result.size() < 2)
    return 0;
  const auto timesUsed = [&](size_t operand, const ir::Dim &across) {
    return elementsOfAnExample(program.typeOf(op.operands[operand]).shape) *
           static_cast<double>(across.factor);
  };
  return std::max(timesUsed(0, result.back()), timesUsed(1, result[result.size() - 2]));
}

double inputShareOf(const ir::Module &plan) {
  constexpr double kCostOfACell = 32, kCostOfAMultiplyAdd = 1.0 / 16;
  double reading = 0, computing = 1;
  for (const ir::Program &program : plan.programs) {
    if (program.role != ir::Role::Trainer || program.phase != ir::phase::kStep)
      continue;
    for (const ir::ValueId input : program.inputs)
      reading += kCostOfACell * elementsOfAnExample(program.typeOf(input).shape);
    for (const ir::Op &op : program.ops) {
      if (op.def->storage == ir::Storage::View)
        continue;
      for (const ir::ValueId result : op.results)
        computing += elementsOfAnExample(program.typeOf(result).shape);
      if (op.isOneOf({"matmul", "outer_sum"}))
        computing += kCostOfAMultiplyAdd * multiplyAddsOfAnExample(program, op);
    }
  }
  return reading / (reading + computing);
}

} // namespace shardc::tools

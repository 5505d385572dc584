#include "runtime/kernels/cuda/ops/maps.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::runtime::cuda {

static_assert(kMostAxes >= ir::kMaxRank);

std::optional<ChosenFormula> formulaOf(const ir::OpView &op) {
  std::optional<ChosenFormula> found;
  forEach(formula::ElementwiseFormulas(), [&]<typename Formula>(Formula) {
    if (op.op.is(Formula::kOp))
      found = {.index = formula::elementwiseIndex<Formula>(),
               .attributes = formula::attributesOf<Formula>(
                   [&](const char *name) { return op.get<double>(name); })};
  });
  return found;
}

const ir::OpTable<RowFunction> &rowFunctions() {
  static const ir::OpTable<RowFunction> functions{
      {"row_max", RowFunction::Max},
      {"softmax", RowFunction::Softmax},
      {"softmax_grad", RowFunction::SoftmaxGrad},
      {"log_softmax", RowFunction::LogSoftmax},
      {"log_softmax_grad", RowFunction::LogSoftmaxGrad},
      {"layer_norm", RowFunction::LayerNorm},
      {"layer_norm_grad", RowFunction::LayerNormGrad},
      {"softmax_cross_entropy", RowFunction::CrossEntropy},
      {"softmax_cross_entropy_grad", RowFunction::CrossEntropyGrad}};
  return functions;
}

double epsilonOf(const ir::OpView &op) {
  return op.op.def->findAttribute("epsilon") != nullptr ? op.get<double>("epsilon") : 0;
}

Sizes joinAxes(llvm::ArrayRef<int64_t> shape, llvm::MutableArrayRef<Sizes> strides) {
  Sizes joined;
  for (Sizes &own : strides)
    std::ranges::reverse(own);
  for (const auto [axis, size] : llvm::enumerate(llvm::reverse(shape))) {
    if (size == 1)
      continue;
    const auto continues = [&, axis = axis](const Sizes &own) {
      return own[axis] == own[joined.size() - 1] * joined.back();
    };
    if (!joined.empty() && llvm::all_of(strides, continues)) {
      joined.back() *= size;
      continue;
    }
    for (Sizes &own : strides)
      own[joined.size()] = own[axis];
    joined.push_back(size);
  }
  for (Sizes &own : strides)
    own.resize(joined.size());
  return joined;
}

Map mapOver(int32_t formulaIndex, llvm::ArrayRef<int64_t> shape, const Window &out,
            llvm::ArrayRef<Window> inputs) {
  llvm::SmallVector<Sizes, kMostInputs + 1> strides{out.strides};
  for (const Window &input : inputs)
    strides.push_back(input.strides);
  const Sizes joined = joinAxes(shape, strides);
  Map map{.formulaIndex = formulaIndex,
          .rank = static_cast<int32_t>(joined.size()),
          .elements = productOf(shape)};
  std::ranges::copy(joined, map.shape.begin());
  const auto set = [](Strided &strided, const Window &window, const Sizes &own) {
    strided.data = window.tensor.f32() + window.offset;
    std::ranges::copy(own, strided.strides.begin());
  };
  set(map.out, out, strides.front());
  for (size_t index = 0; index < inputs.size(); ++index)
    set(map.inputs[index], inputs[index], strides[1 + index]);
  return map;
}

Map mapOfOperands(int32_t formulaIndex, const GpuCall &call) {
  const Tensor &out = call.result();
  llvm::SmallVector<Window, kMostInputs> inputs;
  for (size_t index = 0; index < call.operandCount(); ++index) {
    const Tensor &input = call.operand(index);
    inputs.push_back({input, broadcastStrides(input.shape, out.shape.size())});
  }
  return mapOver(formulaIndex, out.shape, {out}, inputs);
}

Map zeroing(const Tensor &tensor) {
  const int64_t floats = tensor.bytes() / ir::sizeOf(ir::DType::F32);
  return mapOver(formula::elementwiseIndex<formula::Copy>(), floats, {tensor, {1}}, {});
}

} // namespace shardc::runtime::cuda

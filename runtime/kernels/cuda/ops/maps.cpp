#include "runtime/kernels/cuda/ops/maps.h"

namespace shardc::runtime::cuda {

static_assert(kMostAxes >= ir::kMaxRank);

Map mapOver(int32_t formulaIndex, llvm::ArrayRef<int64_t> shape, const Window &out,
            llvm::ArrayRef<Window> inputs) {
  Map map{.formulaIndex = formulaIndex, .elements = productOf(shape)};
  llvm::SmallVector<std::pair<const Window *, Strided *>, kMostInputs + 1> tensors{
      {&out, &map.out}};
  for (size_t index = 0; index < inputs.size(); ++index)
    tensors.emplace_back(&inputs[index], &map.inputs[index]);
  for (const auto &[window, strided] : tensors)
    strided->data = window->tensor.f32() + window->offset;

  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1)
      continue;
    const int inner = map.rank - 1;
    const auto continues = [&](const auto &tensor) {
      return tensor.first->strides[axis] == tensor.second->strides[inner] * map.shape[inner];
    };
    if (inner >= 0 && std::ranges::all_of(tensors, continues)) {
      map.shape[inner] *= shape[axis];
      continue;
    }
    for (const auto &[window, strided] : tensors)
      strided->strides[map.rank] = window->strides[axis];
    map.shape[map.rank++] = shape[axis];
  }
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

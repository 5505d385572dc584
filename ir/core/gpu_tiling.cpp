// Which ops a GPU's tile kernel runs. It has one thread for each element of a result, so it leaves
// long sums and large matrix multiplications to kernels that are made for them.
#include "ir/core/fusion.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::ir {

/// Each is for one example.
static constexpr int64_t kMostElements = 16 << 10, kMostTerms = 512, kMostMultiplications = 4 << 10;
/// The elements of a sum over the batch, of which each block keeps a copy.
static constexpr int64_t kMostSums = 1 << 10;

/// A tile has no ragged value.
static bool fitsATile(const Type &type) {
  const llvm::ArrayRef<Dim> shape = type.shape;
  const bool isByExample = !shape.empty() && shape.front().symbol == kBatchSymbol;
  return type.isDense() && type.rank() <= kMostAxesInAGpuTile &&
         isStatic(shape.drop_front(isByExample ? 1 : 0)) && staticProduct(shape) >= 1 &&
         staticProduct(shape) <= kMostElements;
}

/// The terms that one example adds to each element of a sum's result, or 0 if they do not lie at
/// equal distances.
static int64_t termsOf(const Program &program, const Op &op) {
  const llvm::ArrayRef<Dim> first = program.typeOf(op.operands.front()).shape;
  if (op.is("outer_sum"))
    return staticProduct(first.drop_back());
  if (op.is("matmul"))
    return first.end()[op.get<int64_t>("transpose_a") != 0 ? -2 : -1].factor;
  const Ints &axes = op.get<Ints>("axes");
  const bool areNeighbours = !axes.empty() && axes.back() - axes.front() + 1 == std::ssize(axes);
  return areNeighbours ? staticProduct(first.slice(axes.front(), axes.size())) : 0;
}

Tiling TilingRules::tilingOnGpu(const Op &op) const {
  if (op.device != DeviceKind::Cuda || op.operands.empty() || op.results.size() != 1)
    return Tiling::None;
  const Type &result = program_.typeOf(op.results.front());
  if (result.dtype != DType::F32 || !fitsATile(result))
    return Tiling::None;
  if (op.is("gather_rows"))
    return isSliced(op.results.front()) ? Tiling::PerExample : Tiling::None;
  if (op.def->effect != Effect::None || op.def->role != Role::Model ||
      !llvm::all_of(op.operands, [&](ValueId value) { return fitsATile(program_.typeOf(value)); }))
    return Tiling::None;

  if (op.isOneOf({"reduce_sum", "matmul", "outer_sum"})) {
    const int64_t terms = termsOf(program_, op), elements = staticProduct(result.shape);
    if (terms == 0 || terms > kMostTerms ||
        (!op.is("reduce_sum") && terms * elements > kMostMultiplications))
      return Tiling::None;
    if (isStatic(result.shape) && elements <= kMostSums &&
        llvm::all_of(op.operands, [&](ValueId value) { return isSliced(value); }))
      return Tiling::GroupedSum;
  } else if (!op.def->isElementwise && !op.def->isRowwise && op.def->storage != Storage::View &&
             !op.isOneOf({"broadcast", "concat", "slice", "slice_grad", "transpose",
                          "bce_with_logits", "softmax_cross_entropy",
                          "softmax_cross_entropy_grad"})) {
    return Tiling::None;
  }
  return worksByExample(op) ? Tiling::PerExample : Tiling::None;
}

} // namespace shardc::ir

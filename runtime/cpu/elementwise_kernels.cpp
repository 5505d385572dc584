#include "runtime/cpu/cpu_kernels.h"
#include "runtime/cpu/strided_walk.h"
#include "runtime/simd/elementwise.h"

namespace shardc::runtime::cpu {

using simd::Binary;
using simd::Unary;

template <Unary Function> static Kernel unary(const Site &site) {
  return [&pool = site.pool](const Call &call) {
    pool.split(call.result().elements(), 1, [&](int64_t begin, int64_t end) {
      simd::map(Function, call.operand(0).f32() + begin, call.result().f32() + begin, end - begin);
    });
  };
}

static void combineFloats(Binary function, const Tensor &a, const Tensor &b, const Tensor &out,
                          const Tile &tile) {
  const auto plane = [&](const Tensor &tensor, size_t index) {
    return simd::Plane{.data = tensor.f32() + tile.offset[index],
                       .rowStride = tile.rowStride[index],
                       .columnStride = tile.columnStride[index]};
  };
  simd::combine(function, plane(a, 1), plane(b, 2), out.f32() + tile.offset[0], tile.rows,
                tile.columns);
}

// Unsigned, so that arithmetic on hashed ids wraps around.
static uint64_t combineIds(Binary function, uint64_t a, uint64_t b) {
  if (function == Binary::First)
    return a;
  if (function == Binary::Mul)
    return a * b;
  return function == Binary::Add ? a + b : a - b;
}

static void combineIntegers(Binary function, const Tensor &a, const Tensor &b, const Tensor &out,
                            const Tile &tile) {
  for (int64_t row = 0; row < tile.rows; ++row)
    for (int64_t column = 0; column < tile.columns; ++column) {
      const auto at = [&](const Tensor &tensor, size_t index) -> int64_t & {
        return tensor.i64()[tile.offset[index] + row * tile.rowStride[index] +
                            column * tile.columnStride[index]];
      };
      at(out, 0) = static_cast<int64_t>(combineIds(function, at(a, 1), at(b, 2)));
    }
}

template <Binary Function> static Kernel binary(const Site &site) {
  return [&pool = site.pool](const Call &call) {
    const Tensor &a = call.operand(0), &b = call.operand(call.operandCount() - 1);
    const Tensor &out = call.result();
    const size_t rank = out.shape.size();
    const auto combine = out.dtype == ir::DType::F32 ? combineFloats : combineIntegers;
    walk(pool, out.shape,
         {contiguousStrides(out.shape), broadcastStrides(a.shape, rank),
          broadcastStrides(b.shape, rank)},
         [&](const Tile &tile) { combine(Function, a, b, out, tile); });
  };
}

Kernels elementwiseKernels() {
  return {{"add", binary<Binary::Add>},
          {"sub", binary<Binary::Sub>},
          {"mul", binary<Binary::Mul>},
          {"div", binary<Binary::Div>},
          {"broadcast", binary<Binary::First>},
          {"relu_grad", binary<Binary::ReluGrad>},
          {"sigmoid_grad", binary<Binary::SigmoidGrad>},
          {"tanh_grad", binary<Binary::TanhGrad>},
          {"neg", unary<Unary::Neg>},
          {"exp", unary<Unary::Exp>},
          {"log", unary<Unary::Log>},
          {"sqrt", unary<Unary::Sqrt>},
          {"relu", unary<Unary::Relu>},
          {"sigmoid", unary<Unary::Sigmoid>},
          {"tanh", unary<Unary::Tanh>}};
}

} // namespace shardc::runtime::cpu

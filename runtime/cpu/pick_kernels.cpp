#include "runtime/cpu/cpu_kernels.h"

#include <algorithm>
#include <numeric>

namespace shardc::runtime::cpu {

static Kernel iota(const Site &) {
  return [](const Call &call) {
    std::iota(call.result().i64(), call.result().i64() + call.result().rows(), int64_t{0});
  };
}

/// Calls `visit` with the offset of each place, and that of the element of `rows` that it picks.
template <typename Visit>
static void forEachPlace(const Call &call, const Tensor &rows, const Visit &visit) {
  const int64_t width = rows.shape.back(), perRow = call.operand(1).shape.back();
  int64_t index = 0;
  for (const int64_t place : call.operand(1).integers()) {
    if (place < -width || place >= width)
      throw badInput(call.placeOf(1, index), "the index {} is outside an axis of size {}", place,
                     width)
          .fix(fmt::format("keep the indices that the model gathers by from 0 to {}", width - 1));
    visit(index, index / perRow * width + place + (place < 0 ? width : 0));
    ++index;
  }
}

static Kernel pick(const Site &) {
  return [](const Call &call) {
    const Tensor &x = call.operand(0), &out = call.result();
    if (x.dtype == ir::DType::F32)
      forEachPlace(call, x, [&](int64_t to, int64_t from) { out.f32()[to] = x.f32()[from]; });
    else
      forEachPlace(call, x, [&](int64_t to, int64_t from) { out.i64()[to] = x.i64()[from]; });
  };
}

static Kernel pickGrad(const Site &) {
  return [](const Call &call) {
    const Tensor &gradient = call.operand(0), &sum = call.result();
    std::fill_n(sum.f32(), sum.elements(), 0.0F);
    forEachPlace(call, sum,
                 [&](int64_t from, int64_t to) { sum.f32()[to] += gradient.f32()[from]; });
  };
}

Kernels pickKernels() { return {{"iota", iota}, {"pick", pick}, {"pick_grad", pickGrad}}; }

} // namespace shardc::runtime::cpu

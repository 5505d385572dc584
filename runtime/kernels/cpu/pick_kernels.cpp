#include "runtime/kernels/common/operand_checks.h"
#include "runtime/kernels/cpu/cpu_kernels.h"

#include <algorithm>
#include <numeric>

namespace shardc::runtime::cpu {

static Kernel iota(const Site &) {
  return [](const Call &call) {
    std::iota(call.result().i64(), call.result().i64() + call.result().rows(), int64_t{0});
  };
}

static Kernel pick(const Site &) {
  return [](const Call &call) {
    const Tensor &x = call.operand(0), &out = call.result();
    if (x.dtype == ir::DType::F32)
      forEachPicked(call, x, [&](int64_t to, int64_t from) { out.f32()[to] = x.f32()[from]; });
    else
      forEachPicked(call, x, [&](int64_t to, int64_t from) { out.i64()[to] = x.i64()[from]; });
  };
}

static Kernel pickGrad(const Site &) {
  return [](const Call &call) {
    const Tensor &gradient = call.operand(0), &sum = call.result();
    std::fill_n(sum.f32(), sum.elements(), 0.0F);
    forEachPicked(call, sum,
                  [&](int64_t from, int64_t to) { sum.f32()[to] += gradient.f32()[from]; });
  };
}

Kernels pickKernels() { return {{"iota", iota}, {"pick", pick}, {"pick_grad", pickGrad}}; }

} // namespace shardc::runtime::cpu

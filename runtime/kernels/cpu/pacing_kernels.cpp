#include "runtime/kernels/cpu/cpu_kernels.h"
#include "runtime/simd/elementwise.h"

namespace shardc::runtime::cpu {

static Kernel scaleGradient(const Site &site) {
  return [isRowSparse = site.op.result().isRowSparse()](const Call &call) {
    const Tensor &gradient = call.operand(0), &scaled = call.result();
    if (isRowSparse)
      std::ranges::copy(gradient.ids(), scaled.rowIds);
    simd::combine<formula::Mul>({.data = gradient.f32()},
                                {.data = call.operand(1).f32(), .columnStride = 0}, scaled.f32(), 1,
                                scaled.elements());
  };
}

Kernels pacingKernels() { return {{"scale_gradient", scaleGradient}}; }

} // namespace shardc::runtime::cpu

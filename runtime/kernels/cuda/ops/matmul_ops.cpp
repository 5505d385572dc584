#include "runtime/kernels/cuda/ops/maps.h"

namespace shardc::runtime::cuda {

static int64_t productBeforeLast(const Tensor &tensor, size_t axes) {
  return productOf(llvm::ArrayRef(tensor.shape).drop_back(axes));
}

static void multiplyOperands(const GpuCall &call, const MatmulShape &shape) {
  if (shape.depth == 0 || call.result().elements() == 0)
    call.produce(zeroing(call.result()));
  else
    call.produce(Matmul{.shape = shape,
                        .a = call.operand(0).f32(),
                        .b = call.operand(1).f32(),
                        .out = call.result().f32()});
}

static GpuKernel matmul(const GpuSite &site) {
  return [flipA = site.op.get<int64_t>("transpose_a") != 0,
          flipB = site.op.get<int64_t>("transpose_b") != 0](const GpuCall &call) {
    const Tensor &out = call.result();
    const bool sharesB = call.operand(1).shape.size() == 2;
    multiplyOperands(call, {.batches = sharesB ? 1 : productBeforeLast(out, 2),
                            .rows = sharesB ? productBeforeLast(out, 1) : out.shape.end()[-2],
                            .columns = out.shape.back(),
                            .depth = call.operand(0).shape.end()[flipA ? -2 : -1],
                            .flipA = flipA ? 1 : 0,
                            .flipB = flipB ? 1 : 0});
  };
}

static GpuKernel outerSum(const GpuSite &) {
  return [](const GpuCall &call) {
    multiplyOperands(call, {.rows = call.operand(0).shape.back(),
                            .columns = call.operand(1).shape.back(),
                            .depth = productBeforeLast(call.operand(0), 1),
                            .flipA = 1});
  };
}

GpuKernels matmulOps() { return {{"matmul", matmul}, {"outer_sum", outerSum}}; }

} // namespace shardc::runtime::cuda

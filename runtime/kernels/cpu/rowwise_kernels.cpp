#include "runtime/kernels/cpu/cpu_kernels.h"
#include "runtime/kernels/cpu/tape.h"
#include "runtime/simd/rowwise.h"

namespace shardc::runtime::cpu {

template <simd::RowOp Op> static Kernel rowwise(const Site &site) {
  constexpr int64_t kCostOfAnElement = 4;
  const double epsilon =
      site.op.op.def->findAttribute("epsilon") != nullptr ? site.op.get<double>("epsilon") : 0;
  return [&pool = site.pool, tape = site.tape,
          epsilon = static_cast<float>(epsilon)](const Call &call) {
    const Tensor &first = call.operand(0), &last = call.operand(call.operandCount() - 1);
    const Tensor &out = call.result();
    const int64_t width = first.shape.back();
    pool.split(productOf(llvm::ArrayRef(out.shape).drop_back()), kCostOfAnElement * width,
               [&](int64_t begin, int64_t end) {
                 const simd::RowOperands operands{.gradient = first.f32() + begin * width,
                                                  .x = last.f32() + begin * width,
                                                  .out = out.f32() + begin * out.shape.back(),
                                                  .rows = end - begin,
                                                  .width = width,
                                                  .resultWidth = out.shape.back(),
                                                  .epsilon = epsilon};
                 Tape::run(tape, [=] { simd::mapRows(Op, operands); });
               });
  };
}

Kernels rowwiseKernels() {
  using enum simd::RowOp;
  return {{"softmax", rowwise<Softmax>},
          {"softmax_grad", rowwise<SoftmaxGrad>},
          {"log_softmax", rowwise<LogSoftmax>},
          {"log_softmax_grad", rowwise<LogSoftmaxGrad>},
          {"layer_norm", rowwise<LayerNorm>},
          {"layer_norm_grad", rowwise<LayerNormGrad>},
          {"row_max", rowwise<Max>}};
}

} // namespace shardc::runtime::cpu

#include "runtime/kernels/common/operand_checks.h"
#include "runtime/kernels/cpu/cpu_kernels.h"
#include "runtime/simd/elementwise.h"
#include "runtime/simd/rowwise.h"

namespace shardc::runtime::cpu {

/// An exponential costs about as much as touching this many floats.
static constexpr int64_t kCostOfALogit = 4;

template <typename Formula> static Kernel binaryLoss(const Site &site) {
  return [&pool = site.pool,
          takesProbabilities = !site.op.op.is("bce_with_logits")](const Call &call) {
    const float *predictions = call.operand(0).f32(), *labels = call.operand(1).f32();
    const int64_t count = call.result().elements();
    checkBinaryLabels(call);
    for (int64_t index = 0; takesProbabilities && index < count; ++index)
      if (isOutsideUnit(predictions[index]))
        throw notAProbability(call.placeOf(0, index), predictions[index]);
    pool.split(count, kCostOfALogit, [&](int64_t begin, int64_t end) {
      simd::combine<Formula>({.data = predictions + begin}, {.data = labels + begin},
                             call.result().f32() + begin, 1, end - begin);
    });
  };
}

template <bool IsGradient> static Kernel crossEntropy(const Site &site) {
  return [&pool = site.pool](const Call &call) {
    checkClassLabels(call);
    const int64_t classes = call.operand(0).shape.back(), width = IsGradient ? classes : 1;
    const int64_t *labels = call.operand(1).i64();
    float *out = call.result().f32();
    pool.split(call.operand(1).elements(), kCostOfALogit * classes,
               [&](int64_t begin, int64_t end) {
                 simd::mapRows(IsGradient ? simd::RowOp::Softmax : simd::RowOp::CrossEntropy,
                               {.x = call.operand(0).f32() + begin * classes,
                                .labels = labels + begin,
                                .out = out + begin * width,
                                .rows = end - begin,
                                .width = classes,
                                .resultWidth = width});
                 for (int64_t row = begin; IsGradient && row < end; ++row)
                   out[row * classes + labels[row]] -= 1;
               });
  };
}

Kernels lossKernels() {
  return {{"bce_with_logits", binaryLoss<formula::BceWithLogits>},
          {"bce", binaryLoss<formula::Bce>},
          {"bce_grad", binaryLoss<formula::BceGrad>},
          {"softmax_cross_entropy", crossEntropy<false>},
          {"softmax_cross_entropy_grad", crossEntropy<true>}};
}

} // namespace shardc::runtime::cpu

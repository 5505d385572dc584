#include "runtime/kernels/common/formulas/elementwise.h"
#include "runtime/kernels/common/formulas/scalar_math.h"
#include "runtime/kernels/common/operand_checks.h"
#include "runtime/kernels/cpu/cpu_kernels.h"

#include <algorithm>
#include <cmath>

namespace shardc::runtime::cpu {

template <typename Formula> static Kernel binaryLoss(const Site &site) {
  return [takesProbabilities = !site.op.op.is("bce_with_logits")](const Call &call) {
    const float *predictions = call.operand(0).f32(), *labels = call.operand(1).f32();
    checkBinaryLabels(call);
    float *terms = call.result().f32();
    for (int64_t index = 0, count = call.result().elements(); index < count; ++index) {
      if (takesProbabilities && isOutsideUnit(predictions[index]))
        throw notAProbability(call.placeOf(0, index), predictions[index]);
      terms[index] = Formula::apply(formula::ScalarMath(), predictions[index], labels[index]);
    }
  };
}

namespace {

struct ClassScores {
  const float *logits;
  int64_t classes, label;
  float peak = *std::max_element(logits, logits + classes);

  /// The logarithm of the softmax's denominator, less `peak`.
  float logSum() const {
    double sum = 0;
    for (int64_t index = 0; index < classes; ++index)
      sum += std::exp(logits[index] - peak);
    return static_cast<float>(std::log(sum));
  }
};

} // namespace

static ClassScores scoresOf(const Call &call, int64_t row) {
  const int64_t classes = call.operand(0).shape.back(), label = call.operand(1).i64()[row];
  return {.logits = call.operand(0).f32() + row * classes, .classes = classes, .label = label};
}

static Kernel crossEntropy(const Site &) {
  return [](const Call &call) {
    checkClassLabels(call);
    for (int64_t row = 0, rows = call.operand(1).elements(); row < rows; ++row) {
      const ClassScores scores = scoresOf(call, row);
      call.result().f32()[row] = scores.logSum() - (scores.logits[scores.label] - scores.peak);
    }
  };
}

static Kernel crossEntropyGrad(const Site &) {
  return [](const Call &call) {
    checkClassLabels(call);
    for (int64_t row = 0, rows = call.operand(1).elements(); row < rows; ++row) {
      const ClassScores scores = scoresOf(call, row);
      const float logSum = scores.logSum();
      float *slopes = call.result().f32() + row * scores.classes;
      for (int64_t index = 0; index < scores.classes; ++index)
        slopes[index] = std::exp(scores.logits[index] - scores.peak - logSum);
      slopes[scores.label] -= 1;
    }
  };
}

Kernels lossKernels() {
  return {{"bce_with_logits", binaryLoss<formula::BceWithLogits>},
          {"bce", binaryLoss<formula::Bce>},
          {"bce_grad", binaryLoss<formula::BceGrad>},
          {"softmax_cross_entropy", crossEntropy},
          {"softmax_cross_entropy_grad", crossEntropyGrad}};
}

} // namespace shardc::runtime::cpu

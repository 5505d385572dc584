#pragma once

#include "runtime/kernels/common/formulas/lists.h"

#include <cmath>
#include <limits>

namespace shardc::runtime::formula {

/// What few jobs ask of an optimizer. A step with none of it runs a loop that spends nothing on it.
struct UpdateExtras {
  static constexpr float kUnbounded = std::numeric_limits<float>::infinity();

  float clipLow = -kUnbounded, clipHigh = kUnbounded;
  float l1Decay = 0;
  /// The fraction of each weight that is taken off before the optimizer's step.
  float decoupledDecay = 0;
  float initialSum = 0;
  bool nesterov = false;

  bool any() const {
    return clipLow != -kUnbounded || clipHigh != kUnbounded || l1Decay != 0 ||
           decoupledDecay != 0 || initialSum != 0 || nesterov;
  }
};

/// The numbers that all weights share in one step of an optimizer.
struct UpdateStep {
  float learningRate = 0;
  float gradientScale = 1;
  float weightDecay = 0;
  float epsilon = 0;
  float momentum = 0;
  /// Each complement is taken in double precision, as in PyTorch.
  float beta1 = 0, oneMinusBeta1 = 0, beta2 = 0, oneMinusBeta2 = 0;
  /// Adam's bias correction of the root of its second moment.
  float rootCorrection = 1;
  /// FTRL's penalties, times the learning rate.
  float l1 = 0, l2 = 0;
  UpdateExtras extras;
};

#include "runtime/kernels/common/formulas/optimizers-inl.h"

template <typename Formula> constexpr int32_t optimizerIndex() {
  return indexIn<Formula>(OptimizerFormulas());
}

} // namespace shardc::runtime::formula

// Batch normalization over the second axis.
#pragma once

#include "ir/import/common/term.h"

namespace shardc::ir {

struct BatchNorm {
  ValueId x, scale, bias, mean, variance;
  double epsilon = 0, momentum = 0;
  /// Training uses the stored statistics too, and leaves them as they are.
  bool keepsStatistics = false;
  /// The running variance has Bessel's correction, as in PyTorch.
  bool isUnbiased = false;
};

/// Gives the output, the next running mean and variance, and the mean and variance that training
/// uses. Training takes the batch's statistics, and inference the running ones.
Operands batchNormalized(const NodeBuilder &c, const BatchNorm &layer);

} // namespace shardc::ir

#pragma once

#include <llvm/ADT/ArrayRef.h>

#include <cstdint>
#include <limits>

namespace shardc::runtime::simd {

enum class Rule : uint8_t { Sgd, Momentum, Adagrad, Adam, Ftrl, RowwiseAdagrad };

/// What few jobs ask of a rule. A step with none of it runs a loop that spends nothing on it.
struct UpdateExtras {
  float clipLow = -std::numeric_limits<float>::infinity();
  float clipHigh = std::numeric_limits<float>::infinity();
  float l1Decay = 0;
  /// The share of each weight that is taken off before the rule runs.
  float shrink = 0;
  float initialSum = 0;
  bool nesterov = false;

  bool operator==(const UpdateExtras &) const = default;
};

/// One step of a rule, with all that depends only on the step worked out.
struct UpdateStep {
  Rule rule = Rule::Sgd;
  float rate = 0;
  float gradientScale = 1;
  float weightDecay = 0;
  float epsilon = 0;
  /// How much of the first and second kind of state is kept, and how much is new.
  float keep1 = 0, take1 = 0, keep2 = 0, take2 = 0;
  /// Adam's correction of the root of its second moment.
  float rootCorrection = 1;
  /// FTRL's penalties, times the rate.
  float l1 = 0, l2 = 0;
  UpdateExtras extras;
};

/// `width` weights of each row, whose kinds of state follow `stateStride` floats apart. The one
/// value that a row-wise rule keeps is `stateStride` after the row's start.
struct UpdateTarget {
  float *weights = nullptr;
  int64_t width = 0;
  int64_t stateStride = 0;
  int64_t rowStride = 0;
};

/// `gradients` has a row for each of the distinct `indices`. A negative index is skipped.
void updateRows(const UpdateStep &step, const UpdateTarget &target, llvm::ArrayRef<int64_t> indices,
                const float *gradients);

} // namespace shardc::runtime::simd

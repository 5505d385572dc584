#pragma once

#include "tests/support/harness/model_builder.h"

namespace shardc::test {

/// model.step for an objective that weighs each element of `result` differently. It returns the
/// result as `out`, and the objective as `total`.
ir::Module stepFor(ModelBuilder &m, ir::ValueId result);

/// Makes the step return each dense parameter's gradient under the parameter's name.
void returnGradients(ir::Module &module);

inline constexpr int64_t kSequenceWidth = 24;

/// Self-attention and then a gated recurrence, with time first as PyTorch exports them. The input
/// is f32[B, length, kSequenceWidth]. It is simplified and differentiated, and returns its
/// gradients.
ir::Module sequenceStep(int64_t length, bool hasAttention = true);

} // namespace shardc::test

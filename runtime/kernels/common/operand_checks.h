#pragma once

#include "runtime/executor/kernel.h"

/// The checks that the host makes of an op's operands, whichever device then computes. Labels,
/// indices and lengths are each op's second operand.
namespace shardc::runtime {

/// A NaN passes, and is then reported as a loss that is not finite.
inline bool isOutsideUnit(float value) { return value < 0 || value > 1; }

void checkBinaryLabels(const Call &call);
Error notAProbability(const std::string &place, float prediction);
void checkClassLabels(const Call &call);

/// Fills one more of `starts` than there are lengths, which must add up to `rows`.
void findListStarts(llvm::ArrayRef<int64_t> lengths, int64_t rows, int64_t *starts);

/// Calls `visit` with the offset of each index, and that of the element of `rows` that it picks.
template <typename Visit>
void forEachPicked(const Call &call, const Tensor &rows, const Visit &visit) {
  const int64_t width = rows.shape.back(), perRow = call.operand(1).shape.back();
  int64_t at = 0;
  for (const int64_t index : call.operand(1).integers()) {
    if (index < -width || index >= width)
      throw badInput(call.placeOf(1, at), "the index {} is outside an axis of size {}", index,
                     width)
          .fix(fmt::format("keep the indices that the model gathers by from 0 to {}", width - 1));
    visit(at, at / perRow * width + index + (index < 0 ? width : 0));
    ++at;
  }
}

} // namespace shardc::runtime

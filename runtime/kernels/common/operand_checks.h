#pragma once

#include "runtime/executor/kernel.h"

/// What the host checks of an op's operands, whichever device then computes. Labels, places and
/// lengths are each op's second operand.
namespace shardc::runtime {

/// A NaN passes, and is then reported as a loss that is not finite.
inline bool isOutsideUnit(float value) { return value < 0 || value > 1; }

void checkBinaryLabels(const Call &call);
Error notAProbability(const std::string &place, float prediction);
void checkClassLabels(const Call &call);

/// Fills one more of `starts` than there are lengths, which must add up to `rows`.
void findListStarts(llvm::ArrayRef<int64_t> lengths, int64_t rows, int64_t *starts);

/// Calls `visit` with the offset of each place, and that of the element of `rows` that it picks.
template <typename Visit>
void forEachPlace(const Call &call, const Tensor &rows, const Visit &visit) {
  const int64_t width = rows.shape.back(), perRow = call.operand(1).shape.back();
  int64_t index = 0;
  for (const int64_t place : call.operand(1).integers()) {
    if (place < -width || place >= width)
      throw badInput(call.placeOf(1, index), "the index {} is outside an axis of size {}", place,
                     width)
          .fix(fmt::format("keep the indices that the model gathers by from 0 to {}", width - 1));
    visit(index, index / perRow * width + place + (place < 0 ? width : 0));
    ++index;
  }
}

} // namespace shardc::runtime

// Tensors that follow from positions, and searches for positions.
#pragma once

#include "ir/import/common/term.h"

namespace shardc::ir {

/// NumPy's arange. Its length must follow from constants and shapes.
Term arange(const Term &start, const Term &end, const Term &step);
/// For each element of a matrix with the last two sizes of `x`, its column less its row.
Term diagonalsOf(const Term &x);
/// `x` on the diagonal `edge` and above or below it, and 0 elsewhere.
Term triangleOf(const Term &x, const Term &edge, bool isUpper);

/// The first or last position in each row where `marks` is 1, with the last axis kept.
Term markedPosition(const Term &marks, bool isLast);
/// The positions of each row's `count` largest elements, from the largest down.
Term positionsOfLargest(const Term &rows, double count);
/// Sums along an axis, whose direction is 1 or -1.
Term runningSums(Term sums, int64_t axis, int64_t direction = 1, bool isExclusive = false);
/// For each of a row's `bounds`, the first position at which the ascending row exceeds it, or else
/// the last position. Both hold floats, and differ only in their last size.
Term firstAbove(const Term &rows, const Term &bounds);

} // namespace shardc::ir

// Convolutions and pools, from one slice of the input for each position of the window.
// Their input has the batch first, the channels second, and then the swept axes.
#pragma once

#include "ir/import/common/term.h"

namespace shardc::ir {

/// The most that a stride, a dilation or a padding may be.
inline constexpr int64_t kLongestSweep = int64_t{1} << 20;

/// How a window moves along one axis.
struct Sweep {
  int64_t size = 1, stride = 1, dilation = 1, before = 0, after = 0;
  int64_t stops = 0;

  int64_t span() const { return (size - 1) * dilation + 1; }
};

using Sweeps = std::vector<Sweep>;

struct WindowEdges {
  /// Pads as much as gives a stop for each stride, with an odd position after unless
  /// `padsMoreBefore`.
  bool padsToSame = false, padsMoreBefore = false;
  /// A last window may hang over the end, as long as it starts before the padding there.
  bool mayHangOver = false;
};

/// The sweeps over `x`, with their padding and their stops worked out.
Sweeps placedOver(const Term &x, Sweeps sweeps, WindowEdges edges);

/// The window's sizes, of filters in the shape [outputs, channels of a group, window...].
Ints windowOf(const Term &filters);
/// The result has its channels last, where a bias broadcasts.
Term convolved(const Term &x, const Term &filters, Sweeps sweeps, int64_t groups);
/// The first of several largest elements gets the gradient.
Term maxPooled(const Term &x, const Sweeps &sweeps);
Term averagePooled(const Term &x, const Sweeps &sweeps, bool countsPadding);

} // namespace shardc::ir

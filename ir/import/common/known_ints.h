#pragma once

#include "ir/core/program.h"

#include <optional>
#include <vector>

/// Shapes, axes and the arithmetic on them, which are worked out at import and never run.
namespace shardc::ir {

/// `fixed` plus `perExample` times the batch size.
struct Size {
  int64_t fixed = 0;
  int64_t perExample = 0;

  static Size of(const Dim &dim) {
    return dim.isStatic() ? Size{.fixed = dim.factor} : Size{.perExample = dim.factor};
  }
  bool isFixed() const { return perExample == 0; }
  bool operator==(const Size &) const = default;
};

/// Each is empty if the result is undefined or not linear in the batch size, or if it depends on
/// the batch and overflows.
std::optional<Size> add(Size a, Size b);
std::optional<Size> subtract(Size a, Size b);
std::optional<Size> multiply(Size a, Size b);
std::optional<Size> divide(Size a, Size b);
/// 1 or 0, or empty if the answer depends on the batch size.
std::optional<Size> equal(Size a, Size b);
std::optional<Size> less(Size a, Size b);
/// Empty if which operand wins depends on the batch size.
std::optional<Size> minimum(Size a, Size b);
std::optional<Size> maximum(Size a, Size b);

/// Larger integer tensors are data, not shapes, and become ordinary constants.
inline constexpr int64_t kMaxKnownElements = 1024;

/// A small tensor of integers, or of booleans as 0 and 1. Unlike a value of the IR, it may be
/// empty.
struct KnownInts {
  Shape shape; ///< Static.
  std::vector<Size> values;

  static KnownInts list(std::vector<Size> values);
  static KnownInts of(llvm::ArrayRef<int64_t> numbers);
  /// The values, or empty if any depends on the batch size.
  std::optional<Ints> fixedValues() const;
  /// The elements broadcast to `target`, which must fit.
  std::vector<Size> stretchedTo(const Shape &target) const;
  /// The slices at these positions of an axis, in that order.
  KnownInts taken(int64_t axis, const Ints &positions) const;
  KnownInts transposed(const Ints &order) const;
};

/// Whether a KnownInts may have this shape.
bool isSmall(const Shape &shape);

} // namespace shardc::ir

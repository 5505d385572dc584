#pragma once

#include "ir/import/common/masks.h"

#include <map>
#include <optional>
#include <set>

namespace shardc::ir::onnx {

/// The size of x[mask] depends on the data, which no size of the IR may. So its value keeps the
/// rows that the mask leaves out, with anything in them, until a sum or a mean over the rows ends
/// it.
struct Selection {
  enum class Form : uint8_t {
    Rows,
    /// NonZero's result, whose elements are never computed: with a row for each selected element,
    Positions,
    /// and with a row for each axis.
    PositionsByAxis,
  };

  Form form = Form::Rows;
  /// The integers 0 and 1, in the shape of the value's leading axes. There is one such axis, unless
  /// the mask pairs the examples of a batch.
  ValueId mask = 0;
  /// For positions, the mask's shape as NonZero got it.
  Shape maskShape;
};

/// The values of a program that are selections, and the sizes that count their rows.
class Selections {
public:
  /// Null for an ordinary operand.
  const Selection *find(const Operand &operand) const;
  /// No ordinary tensor may have the same value.
  void mark(ValueId value, Selection selection) { byValue_[value] = std::move(selection); }

  /// A placeholder for the number of rows that the mask selects, which lists of sizes can carry.
  /// Its `fixed` part multiplies that number.
  Size countOf(ValueId mask);
  /// Empty unless the size is such a placeholder.
  std::optional<ValueId> maskCountedBy(Size size) const;
  bool holdsCount(const Operand &operand) const;

private:
  std::map<ValueId, Selection> byValue_;
  std::set<int64_t> counted_;
};

/// The fix for any use of a selection that is refused.
inline constexpr const char *kSelectionAdvice =
    "end the selection with sum(), mean() or a loss, or keep the shape and use torch.where";

} // namespace shardc::ir::onnx

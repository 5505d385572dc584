// The size of a `masked_select` depends on the data, which no size of the IR may. So its value
// keeps all elements beside a mask, until a sum, a mean or a reshape to rows ends it.
#pragma once

#include "ir/import/paddle/lowering.h"

#include <llvm/ADT/STLFunctionalExtras.h>

namespace shardc::ir::paddle {

struct Lowered {
  Operands results;
  /// Where the results are selections: the integers 0 and 1, in their shape.
  std::optional<ValueId> mask;
};

/// Gives a variable's mask, or nothing for an ordinary variable.
using MaskOf = llvm::function_ref<std::optional<ValueId>(const std::string &)>;

inline constexpr const char *kEndTheSelection =
    "end the selection with a sum, a mean or a reshape to a row for each example, or keep the "
    "shape and use where";

/// Lowers any node, whether or not it makes, reads or ends a selection.
Lowered lowerWithSelections(const NodeContext &c, const Lowering &lowering, MaskOf maskOf);

} // namespace shardc::ir::paddle

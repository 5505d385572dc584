#pragma once

#include "ir/import/onnx/node_context.h"

namespace shardc::ir::onnx {

/// Lowers a node as if none of its inputs were a selection.
using PlainLowering = llvm::function_ref<Operands(const NodeContext &)>;

/// Lowers any node. One that reads a selection, or its count of rows, gets inputs in which the rows
/// that the mask leaves out can do no harm, or is refused.
Operands lowerWithSelections(const NodeContext &c, PlainLowering lowerPlainly);

} // namespace shardc::ir::onnx

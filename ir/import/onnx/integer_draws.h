#pragma once

#include "ir/import/onnx/node_context.h"

/// ONNX has no random integers, so exporters write `randint` as a uniform float that is scaled and
/// rounded. A float has too few values for a large range, and may round up to the range's end.
namespace shardc::ir::onnx {

/// Whether the node is a Floor or a cast to integers, of a uniform draw between whole numbers.
bool roundsUniformDraw(const NodeContext &c);

/// The results of such a node, drawn as integers. Empty for any other node.
std::optional<Term> drawnIntegers(const NodeContext &c);

} // namespace shardc::ir::onnx

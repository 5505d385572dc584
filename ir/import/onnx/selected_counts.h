#pragma once

#include "ir/import/onnx/node_context.h"

/// Nodes that read the placeholder for a selection's number of rows.
namespace shardc::ir::onnx {

/// Whether the node only rearranges a list of sizes, in which a count can stay a placeholder.
bool movesCounts(const NodeContext &c);
/// The placeholder for a count times a constant, as in the size of x[mask].flatten(). Empty for any
/// other node.
std::optional<KnownInts> multipleOfCount(const NodeContext &c);
/// The sizes as a value, in which each placeholder has become its count in the global batch.
Operand countsIn(const NodeContext &c, const KnownInts &sizes);

} // namespace shardc::ir::onnx

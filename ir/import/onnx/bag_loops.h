#pragma once

#include "ir/import/onnx/graph.h"

/// Both of PyTorch's exporters write `nn.EmbeddingBag` as a Loop over the bags.
namespace shardc::ir::onnx {

/// The node that takes a loop's place. Its attributes are `reduce`, which is the type of the op
/// that pooled each bag, and perhaps `padding`, an id that is left out.
inline constexpr const char *kBagType = "shardc.Bag";

/// The bag node's inputs. It has the last three only if the offsets are not an input of the model:
/// `Offsets`, or else the `Limit` and `Stride` of the Range that they are.
namespace bag {
enum Input : uint8_t { Table, Ids, Weights, Offsets, Limit, Stride, Count };
} // namespace bag

/// Replaces each such loop, and drops the nodes and the inputs of offsets that only it needed. Sets
/// `firstList` on the inputs that those offsets split into lists.
Graph withBagNodes(const Graph &graph);

} // namespace shardc::ir::onnx

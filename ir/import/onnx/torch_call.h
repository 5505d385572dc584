#pragma once

#include "ir/import/onnx/graph.h"

#include <optional>

/// The dynamo exporter records the PyTorch call behind each node, which says things about training
/// that ONNX has no place for.
namespace shardc::ir::onnx {

bool recordsCall(const Node &node);
bool isDetach(const Node &node);
/// Whether the node is a batch norm in training mode, which dynamo shows only in the call.
bool isTrainingBatchNorm(const Node &node);
/// The `padding_idx` of the embedding that the node came from.
std::optional<int64_t> paddingIndexOf(const Node &node);

} // namespace shardc::ir::onnx

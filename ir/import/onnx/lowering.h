#pragma once

#include "ir/import/onnx/node_context.h"

#include <limits>
#include <string_view>
#include <vector>

namespace shardc::ir::onnx {

inline constexpr size_t kAnyNumber = std::numeric_limits<size_t>::max();

/// How one ONNX op becomes ours.
struct Lowering {
  std::string_view type;
  /// Gives one operand for each of the node's outputs.
  Operands (*lower)(const NodeContext &) = nullptr;
  size_t maxInputs = 1;
  /// Any other is refused, since it might change what the op means.
  std::vector<std::string_view> attributes;
  /// Supported only in shape arithmetic, where its inputs are known at import.
  bool onlyFolds = false;
};

using Lowerings = std::vector<Lowering>;

/// Each family has a file, lower_FAMILY.cpp.
Lowerings batchNormLowerings();
Lowerings constantLowerings();
Lowerings elementwiseLowerings();
Lowerings indexingLowerings();
Lowerings matmulLowerings();
Lowerings reductionLowerings();
Lowerings reshapeLowerings();

/// Null for an unsupported type.
const Lowering *findLowering(std::string_view type);

/// The op types that cannot be lowered, subgraphs included, sorted and each once.
Strings unsupportedOps(const Graph &graph);

} // namespace shardc::ir::onnx

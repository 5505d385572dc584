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
  /// The known attributes. Any other is refused, since it might change what the op means.
  std::vector<std::string_view> attributes;
  /// Supported only where its inputs are known at import.
  bool onlyFolds = false;
};

using Lowerings = std::vector<Lowering>;

/// Each family has a file, lower_FAMILY.cpp.
Lowerings activationLowerings();
Lowerings bagLowerings();
Lowerings batchNormLowerings();
Lowerings constantLowerings();
Lowerings elementwiseLowerings();
Lowerings fillLowerings();
Lowerings gatherLowerings();
Lowerings indexingLowerings();
Lowerings logicLowerings();
Lowerings lossLowerings();
Lowerings matmulLowerings();
Lowerings normalizationLowerings();
Lowerings orderLowerings();
Lowerings randomLowerings();
Lowerings recurrentLowerings();
Lowerings reductionLowerings();
Lowerings reshapeLowerings();
Lowerings windowLowerings();

/// For an op that is a function of its one input.
template <Term (*Function)(const Term &)> Operands lowerAs(const NodeContext &c) {
  return {Function(c.term(0))};
}

/// What Cast makes of `x`, before a narrow integer wraps around.
Term converted(const Term &x, ElementType to);

/// Null for an unsupported type.
const Lowering *findLowering(std::string_view type);

/// The op types that cannot be lowered, subgraphs included, sorted and each once.
Strings unsupportedOps(const Graph &graph);

} // namespace shardc::ir::onnx

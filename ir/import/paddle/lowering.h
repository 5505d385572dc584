#pragma once

#include "ir/import/paddle/node_context.h"

namespace shardc::ir::paddle {

/// How one Paddle op becomes ours.
struct Lowering {
  std::string_view type;
  /// Gives an operand for each variable in the slots of `outputs`, arrays aside.
  Operands (*lower)(const NodeContext &) = nullptr;
  /// The input slots. Any other is refused, since it might change what the op means.
  std::vector<std::string_view> inputs{"X"};
  /// The output slots, the main one first. Others, such as `XShape`, serve only Paddle's backward
  /// ops.
  std::vector<std::string_view> outputs{"Out"};
};

using Lowerings = std::vector<Lowering>;

/// Each family has a file, lower_FAMILY.cpp.
Lowerings activationLowerings();
Lowerings arrayLowerings();
Lowerings constantLowerings();
Lowerings elementwiseLowerings();
Lowerings indexingLowerings();
Lowerings lookupLowerings();
Lowerings lossLowerings();
Lowerings matmulLowerings();
Lowerings normalizationLowerings();
Lowerings positionLowerings();
Lowerings recurrentLowerings();
Lowerings reductionLowerings();
Lowerings reshapeLowerings();
Lowerings windowLowerings();

/// Every lowering, by op type.
const std::map<std::string_view, Lowering> &allLowerings();
/// Null for an unsupported type.
const Lowering *findLowering(std::string_view type);

} // namespace shardc::ir::paddle

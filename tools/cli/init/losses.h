#pragma once

#include "tools/cli/init/choice.h"

/// How `init` chooses a label's loss, and which of its values are positive.
namespace shardc::tools {

struct LossChoice {
  ir::LossKind kind = ir::LossKind::BceWithLogits;
  std::string doubt;
};
LossChoice lossFor(const Choice &label);

/// How the cells of a label of two values become 0 and 1.
struct Polarity {
  /// Empty where the cells are read as numbers.
  std::vector<std::string> positive;
  bool isSure = true;
};
Polarity polarityOf(const Choice &label);

} // namespace shardc::tools

#pragma once

#include "ir/core/module.h"
#include "ir/core/scoring.h"

namespace shardc::runtime {

/// A loss of the eval program, by the names of its outputs.
struct Head {
  /// Empty for the model as a whole.
  std::string name;
  std::string loss, prediction, label;
  /// Empty where the program gives only the loss.
  std::optional<ir::Scoring> scoring;
  /// Whether the labels are of two classes.
  bool isBinary = false;
  /// The binary labels of each example. Each is a task with metrics of its own.
  int64_t tasks = 1;
  /// Whether the job names groups, and this head can be ranked within them.
  bool hasGroups = false;
  /// Whether two class scores are probabilities already, and not logits.
  bool isDistribution = false;
};

/// The model as a whole, then each loss if there are several. Throws if the job names groups, and
/// no head can use them.
std::vector<Head> headsOf(const ir::Module &plan, const ir::Program &eval);

} // namespace shardc::runtime

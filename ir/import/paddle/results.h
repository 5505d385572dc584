#pragma once

#include "ir/import/paddle/graph.h"

namespace shardc::ir::paddle {

/// What turns a prediction into probabilities.
enum class Activation : uint8_t { None, Sigmoid, Softmax, Exp };

/// A prediction, with the label that a metric or a loss compares it to.
struct Comparison {
  VariableVersion prediction, label;
  Activation activation = Activation::None;
};

/// What a program is run for. Nodes that none of these needs, such as metrics, are left out.
struct Results {
  /// The fetch targets, or else the predictions, or else the values that nothing reads.
  std::vector<VariableVersion> outputs;
  std::optional<VariableVersion> loss;
  /// What the first metric compares, or else the first loss op. Empty without a loss.
  std::optional<Comparison> comparison;

  std::vector<VariableVersion> all() const;
};

Results findResults(const ForwardGraph &graph);

} // namespace shardc::ir::paddle

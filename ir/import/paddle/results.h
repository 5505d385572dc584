#pragma once

#include "ir/import/paddle/graph.h"

namespace shardc::ir::paddle {

/// What turns a prediction into probabilities.
enum class Link : uint8_t { None, Sigmoid, Softmax, Exp };

/// A prediction, with the label that a metric or a loss compares it to.
struct Comparison {
  Reading prediction, label;
  Link link = Link::None;
};

/// What a program is run for. Nodes that none of these needs, such as metrics, are left out.
struct Results {
  /// The fetch targets, or else the predictions, or else the values that nothing reads.
  std::vector<Reading> outputs;
  std::optional<Reading> loss;
  /// The first metric's, or else the first loss op's. Empty without a loss.
  std::optional<Comparison> comparison;

  std::vector<Reading> all() const;
};

Results findResults(const ForwardGraph &graph);

} // namespace shardc::ir::paddle

#pragma once

#include "ir/core/builder.h"

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace shardc::ir {

/// Appends a program's backward ops. While an op's gradient function runs, `op()` is that op.
class GradBuilder : public Builder {
public:
  using Builder::Builder;

  /// The gradient of the scalar `loss` for every parameter that reaches it and is not frozen.
  std::map<std::string, ValueId> differentiate(ValueId loss);

  const Op &op() const { return op_; }
  ValueId operand(size_t index) const { return op_.operands[index]; }
  ValueId result() const { return op_.results.front(); }
  /// For an op with one result. Its gradient function runs only if that result has a gradient.
  ValueId resultGradient() const { return gradients_.at(result()); }
  std::optional<ValueId> gradientOf(ValueId value) const;

  /// Whether the operand depends on a trained parameter. Other operands need no gradient.
  bool wants(size_t index) const { return trained_[operand(index)]; }
  /// Adds to the operand's gradient, first summing over whatever the op broadcast.
  void accumulate(size_t index, ValueId gradient);
  void accumulateParameter(const std::string &parameter, ValueId gradient);

private:
  void markTrainedValues();
  template <typename Key> void addInto(std::map<Key, ValueId> &sums, const Key &key, ValueId term);

  Op op_;
  std::vector<bool> trained_;
  std::map<ValueId, ValueId> gradients_;
  std::map<std::string, ValueId> parameterGradients_;
};

} // namespace shardc::ir

// Moves values between the rows of a ragged value and the examples that they belong to.
#pragma once

#include "ir/import/paddle/node_context.h"

namespace shardc::ir::paddle {

class RaggedRows {
public:
  /// Throws unless the slot holds the rows of a ragged input.
  RaggedRows(const NodeContext &c, std::string_view slot);

  const Term &lengths() const { return lengths_; }
  /// The most rows that the job lets an example have.
  int64_t longest() const;

  /// Repeats each example's value for each of its rows.
  Term spread(const Term &byExample) const;
  /// For each position of a list, the column that is 1 in the rows at that position.
  Terms marksOfPositions() const;
  /// Each example's marked row, or zeros where it has none.
  Term marked(const Term &rows, const Term &marks) const;

private:
  Term pooled(const Term &rows, const std::string &kind) const;

  const NodeContext &c_;
  Term lengths_;
  Dim count_;
};

} // namespace shardc::ir::paddle

#pragma once

#include "ir/core/program.h"

#include <llvm/ADT/STLFunctionalExtras.h>

#include <optional>
#include <vector>

namespace shardc::ir {

/// Follows single elements through a program, so that an analysis can tell an input's columns
/// apart. Elements are numbered as in a batch of one example.
class ElementFlow {
public:
  /// The program must outlive the flow, unchanged.
  explicit ElementFlow(const Program &program);

  /// The op that defines the value, or null for an input.
  const Op *makerOf(ValueId value) const { return makers_[value]; }
  bool dependsOnInput(ValueId value) const { return dependsOnInput_[value]; }
  bool dependsOnParameter(ValueId value) const { return dependsOnParameter_[value]; }
  /// The op whose result the value reshapes, repeats or casts to floats. Null for an input.
  const Op *makerBehind(ValueId value) const;
  /// The constant that `makerBehind` finds. Null if it finds none.
  const Literal *literalBehind(ValueId value) const;
  /// The number that fills all of a constant, if there is one.
  std::optional<double> numberIn(ValueId value) const;
  /// Whether the value is a constant of whole numbers.
  bool isWholeConstant(ValueId value) const;
  int64_t elementsOf(ValueId value) const { return staticProduct(program_.typeOf(value).shape); }

  /// Calls `visit(result, source)` for each element of the op's result that follows from one
  /// element of the operand. False, with no call, if the op is not of that kind or is too large.
  bool trace(const Op &op, size_t operand, llvm::function_ref<void(int64_t, int64_t)> visit) const;

private:
  bool traceRows(const Op &lookup, llvm::function_ref<void(int64_t, int64_t)> visit) const;

  const Program &program_;
  std::vector<const Op *> makers_;
  std::vector<bool> dependsOnInput_, dependsOnParameter_;
  /// For each operand of a `concat`, by its result, where it starts on the axis.
  std::map<ValueId, Ints> starts_;
};

/// Whether the op only copies or rearranges this operand's elements.
bool copiesElements(const Op &op, size_t operand);

} // namespace shardc::ir

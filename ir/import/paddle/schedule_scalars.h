#pragma once

#include "ir/core/builder.h"
#include "ir/import/paddle/program.h"

#include <llvm/ADT/ArrayRef.h>

#include <optional>

namespace shardc::ir::paddle {

/// A number of a schedule. A condition is 1 or 0.
struct Scalar {
  /// The value at the first step.
  double first = 0;
  /// Empty if the number is the same at every step.
  std::optional<ValueId> value;
};

/// Appends scalar ops to model.schedule, and works out at once what does not depend on the step.
class ScalarBuilder {
public:
  ScalarBuilder(const Module &module, ir::Program &program) : b_(module, program) {}

  /// The number of steps before this one.
  Scalar step();
  /// `op` is one of our own.
  Scalar apply(OpName op, llvm::ArrayRef<Scalar> operands);
  /// The result of a Paddle op that `isArithmetic`, from its slots X and Y.
  Scalar lower(const Node &node, const Scalar &x, const Scalar &y);
  static bool isArithmetic(std::string_view type);

private:
  Builder b_;
  std::optional<ValueId> step_;
};

} // namespace shardc::ir::paddle

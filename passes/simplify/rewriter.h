#pragma once

#include "ir/core/builder.h"

#include <llvm/ADT/STLFunctionalExtras.h>

#include <deque>
#include <optional>
#include <unordered_map>

namespace shardc::passes {

/// Rebuilds a program in one sweep. An op that equals an earlier one gives way to it, and what ends
/// up unused is dropped, so a rule may add ops freely.
class Rewriter {
public:
  /// The value that stands in for an op's only result, or nothing to keep the op.
  using Replacement = std::optional<ir::ValueId>;

  Rewriter(const ir::Module &module, ir::Program &program)
      : program_(program), builder_(module, program) {}

  /// Call it once. It shows the rule each op that has one dense result, with its operands already
  /// replaced.
  void run(llvm::function_ref<Replacement(const ir::Op &)> rule);

  ir::ValueId add(ir::OpName name, ir::Values operands, ir::Attributes attributes = {});
  ir::ValueId scalar(float value);
  /// Reshapes the value behind any earlier reshape, and adds no op if that has the shape.
  ir::ValueId reshape(ir::ValueId value, const ir::Shape &shape);

  /// Null unless an op of this name makes the value. The pointer lasts for the sweep.
  const ir::Op *makerOf(ir::ValueId value, ir::OpName name) const;
  ir::ValueId behindReshape(ir::ValueId value) const;
  ir::Shape shapeOf(ir::ValueId value) const { return builder_.shapeOf(value); }

private:
  /// Appends the op, unless it finds an equal one. Gives whichever stays.
  const ir::Op &keep(ir::Op op);

  ir::Program &program_;
  ir::Builder builder_;
  std::string position_;
  std::deque<ir::Op> ops_;
  std::vector<const ir::Op *> makers_;
  std::unordered_multimap<size_t, const ir::Op *> opsByHash_;
};

} // namespace shardc::passes

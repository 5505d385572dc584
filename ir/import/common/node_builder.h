#pragma once

#include "ir/core/builder.h"
#include "ir/import/common/known_ints.h"
#include "ir/support/error.h"

#include <optional>
#include <string_view>
#include <variant>
#include <vector>

namespace shardc::ir {

/// What a tensor of a model file has become.
using Operand = std::variant<ValueId, KnownInts>;
using Operands = std::vector<Operand>;

/// Keeps small integers known, and adds a `constant` op for anything else.
Operand constantOperand(Builder &builder, const Literal &literal);
/// Adds a `constant` op. Empty if the integers depend on the batch, or there are none.
std::optional<ValueId> materialize(Builder &builder, const KnownInts &known);

/// Removes dead code but keeps unused inputs, since a job may still feed them.
void removeDeadOps(Program &program);

/// Adds the ops for one node of a model file, whatever its format. Errors name the node.
class NodeBuilder {
public:
  explicit NodeBuilder(Builder &builder) : builder(builder) {}
  NodeBuilder(const NodeBuilder &) = delete;
  NodeBuilder &operator=(const NodeBuilder &) = delete;
  virtual ~NodeBuilder() = default;

  Builder &builder;

  Shape shapeOf(const Operand &operand) const;
  bool holdsFloats(const Operand &operand) const;
  /// The operand as a value of the program.
  ValueId valueOf(const Operand &operand) const;
  /// Null unless the operand is a value that an op with this name made. The pointer is valid until
  /// an op is added.
  const Op *makerOf(const Operand &operand, OpName opName) const;
  /// Empty unless the operand is a constant with one element.
  std::optional<double> numberOf(const Operand &operand) const;
  /// The operand's elements in a shape with as many.
  Operand reshape(const Operand &operand, const Shape &shape) const;

  /// Counts a negative axis from the end.
  int64_t axis(int64_t axis, int64_t rank) const;
  /// Like `axis`, for several axes, which must differ.
  Ints axes(Ints axes, int64_t rank) const;
  /// A size as a dimension of a shape.
  Dim dim(Size size) const;
  /// A size as an f32 scalar, in which the batch is the global one.
  ValueId floatOf(Size size) const;

  template <typename... Args> Error error(fmt::format_string<Args...> cause, Args &&...args) const {
    return errorFrom(fmt::format(cause, std::forward<Args>(args)...));
  }

private:
  virtual Error errorFrom(const std::string &cause) const = 0;
};

} // namespace shardc::ir

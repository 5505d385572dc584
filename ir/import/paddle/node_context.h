#pragma once

#include "ir/import/common/term.h"
#include "ir/import/paddle/inputs.h"

namespace shardc::ir::paddle {

/// What nodes leave behind, other than their results.
struct SideEffects {
  /// The items of each tensor array, by its name.
  std::map<std::string, Operands> arrays;
  /// Scalars of 0 that the loss takes in for the sake of their gradients.
  Values lossTerms;
};

/// What all nodes of a program are lowered with.
struct ProgramContext {
  const ForwardGraph &graph;
  const Inputs &inputs;
  Module &module;
  const ImportOptions &options;
  SideEffects &effects;
  /// Tells the rounds of a loop apart.
  std::string drawPrefix;
};

using Slots = std::initializer_list<std::string_view>;

/// One node as its lowering sees it. Every accessor checks the file, and throws naming the node.
class NodeContext : public NodeBuilder, public ProgramContext {
public:
  using Arguments = std::map<std::string, Operands, std::less<>>;

  NodeContext(Builder &builder, const ProgramContext &program, size_t index, Arguments arguments)
      : NodeBuilder(builder), ProgramContext(program), index(index), node(graph.nodes[index]),
        arguments_(std::move(arguments)) {}

  size_t index;
  const Node &node;

  bool has(std::string_view slot) const { return arguments_.contains(slot); }
  const Operands &all(std::string_view slot) const;
  /// For a slot with one variable.
  const Operand &input(std::string_view slot = "X") const;
  Shape shape(std::string_view slot = "X") const { return shapeOf(input(slot)); }
  int64_t rank(std::string_view slot = "X") const { return std::ssize(shape(slot)); }
  ValueId value(std::string_view slot = "X") const { return valueOf(input(slot)); }
  Term term(std::string_view slot = "X") const { return {*this, input(slot)}; }
  /// Nodes with different names draw their random numbers independently.
  std::string drawName() const { return drawPrefix + std::to_string(index); }
  /// The parameter that the slot names, which no node has overwritten.
  Parameter &parameter(std::string_view slot) const;
  /// The declaration of the slot's first variable, or null if the file has none.
  const Variable *declaredOutput(std::string_view slot = "Out") const;

  /// An attribute, or else the first of `tensors` that the node has, which then overrides it and
  /// must be known at import.
  std::vector<Size> sizes(std::string_view attribute, Slots tensors = {}) const;
  Ints ints(std::string_view attribute, Slots tensors = {}) const;
  int64_t integer(std::string_view attribute, int64_t fallback, Slots tensors = {}) const;
  double number(std::string_view attribute, double fallback, Slots tensors = {}) const;
  bool flag(std::string_view attribute, bool fallback = false) const {
    return integer(attribute, int64_t{fallback}) != 0;
  }

  ValueId add(OpName op, Values operands, Attributes attributes = {}) const {
    return builder.add(op, std::move(operands), std::move(attributes));
  }
  ValueId scalar(double number) const { return builder.scalar(static_cast<float>(number)); }
  /// A scalar of the type of `x`.
  ValueId constantLike(ValueId x, double number) const;
  /// `times` and `plus` add no op for a factor of 1 or a term of 0, and take whole numbers for an
  /// i64.
  ValueId times(ValueId x, double factor) const;
  ValueId plus(ValueId x, double term) const;
  ValueId oneMinus(ValueId x) const { return add("sub", {scalar(1), x}); }
  /// The operand as f32, which is also how booleans are held.
  ValueId floats(const Operand &operand) const;
  /// The operand as f32, with its gradient stopped.
  ValueId fixed(const Operand &operand) const { return add("stop_gradient", {floats(operand)}); }
  /// 1 where the two differ, and else 0.
  ValueId differs(ValueId a, ValueId b) const;
  /// `a` where `condition` is 1, and `b` where it is 0.
  ValueId select(ValueId condition, ValueId a, ValueId b) const;
  /// Exchanges an axis with the last. Doing so twice gives the value back.
  ValueId swapWithLast(ValueId x, int64_t axis) const;
  /// The sum over the last axis, which stays with a size of 1.
  ValueId rowSums(ValueId x) const;
  /// A one-hot row for each class number. Any other number is an error, unless the node has
  /// `allow_out_of_range`.
  ValueId oneHot(ValueId labels, int64_t classes) const;
  /// The logarithm of the softmax over the last axis.
  ValueId logSoftmax(ValueId x) const;

  /// Each example's number of rows in a ragged value; empty for any other.
  std::optional<ValueId> lengthsOf(const Operand &operand) const;
  /// Gives ragged operands the first one's count of rows. Their lengths must match at run time.
  Operands aligned(Operands operands) const;

private:
  /// Since 2.4 an attribute may name tensors, which the reader makes a slot of the same name.
  std::string_view tensorFor(std::string_view attribute, Slots tensors) const;
  Error errorFrom(const std::string &cause) const override;

  Arguments arguments_;
};

/// An attribute that names one of the types that shardc computes with.
VarType dtypeOf(const NodeContext &c, std::string_view attribute);
inline bool holdsIntegers(VarType dtype) {
  return dtype == VarType::Int32 || dtype == VarType::Int64;
}

} // namespace shardc::ir::paddle

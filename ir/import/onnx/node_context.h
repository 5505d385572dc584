#pragma once

#include "ir/core/builder.h"
#include "ir/import/onnx/graph.h"
#include "ir/import/onnx/known_ints.h"
#include "ir/import/onnx/tensor_loader.h"
#include "ir/support/error.h"

#include <optional>
#include <string_view>
#include <variant>
#include <vector>

namespace shardc::ir::onnx {

/// What an ONNX tensor has become.
using Operand = std::variant<ValueId, KnownInts>;
using Operands = std::vector<Operand>;

/// Keeps small integers known, and adds a `constant` op for anything else.
Operand constantOperand(Builder &builder, const Literal &literal);
/// Adds a `constant` op. Empty if the integers depend on the batch, or there are none.
std::optional<ValueId> materialize(Builder &builder, const KnownInts &known);

/// What all nodes of a graph are lowered with.
struct GraphContext {
  const Model &model;
  Builder &builder;
  TensorLoader &loader;
  std::optional<int64_t> fixedBatch;
};

/// One node as its lowering sees it. Every accessor checks the file, and throws naming the node.
class NodeContext : public GraphContext {
public:
  NodeContext(const GraphContext &graph, const Node &node, std::vector<const Operand *> inputs)
      : GraphContext(graph), node(node), inputs_(std::move(inputs)) {}

  const Node &node;

  size_t inputCount() const { return inputs_.size(); }
  bool has(size_t index) const { return index < inputs_.size() && inputs_[index] != nullptr; }
  const Operand &input(size_t index) const;
  Shape shape(size_t index) const;
  bool isFloat(size_t index) const;
  /// As a value of the program.
  ValueId valueOf(const Operand &operand) const;
  ValueId value(size_t index) const { return valueOf(input(index)); }
  /// Null unless the input is integers that are known at import.
  const KnownInts *known(size_t index) const { return std::get_if<KnownInts>(&input(index)); }
  /// Null unless the input is a value that an op with this name made. Good until an op is added.
  const Op *madeBy(size_t index, std::string_view opName) const;
  /// Empty unless the input is a constant with one element.
  std::optional<double> number(size_t index) const;

  /// An input that must be known at import.
  const std::vector<Size> &sizes(size_t index) const;
  /// A list that is an input in newer opsets, and an attribute in older ones.
  std::optional<std::vector<Size>> sizesFrom(size_t index, std::string_view attribute) const;
  /// The same, for a list that may not depend on the batch.
  std::optional<Ints> intsFrom(size_t index, std::string_view attribute) const;

  /// Null where the node lacks it.
  template <typename T> const T *find(std::string_view attribute) const {
    const auto found = node.attributes.find(attribute);
    if (found == node.attributes.end())
      return nullptr;
    if (const T *value = std::get_if<T>(&found->second))
      return value;
    throw error("has an attribute '{}' of the wrong kind", attribute);
  }
  template <typename T> T get(std::string_view attribute, const T &fallback) const {
    const T *value = find<T>(attribute);
    return value == nullptr ? fallback : *value;
  }
  template <typename T> T require(std::optional<T> value, std::string_view what) const {
    if (!value)
      throw error("lacks its '{}'", what);
    return std::move(*value);
  }
  template <typename T> const T &require(std::string_view attribute) const {
    if (const T *value = find<T>(attribute))
      return *value;
    throw error("lacks its '{}'", attribute);
  }

  /// Counts a negative axis from the end.
  int64_t axis(int64_t axis, int64_t rank) const;
  /// The same for several, which must differ.
  Ints axes(Ints axes, int64_t rank) const;
  /// A size as a dimension of a shape.
  Dim dim(Size size) const;
  /// A size as an f32 scalar, in which the batch is the global one.
  ValueId floatOf(Size size) const;
  /// The first input's elements in a shape with as many.
  Operand reshaped(const Shape &shape) const;

  /// "Gemm '/fc/Gemm'"
  std::string describe() const;
  template <typename... Args> Error error(fmt::format_string<Args...> cause, Args &&...args) const {
    return errorFrom(fmt::format(cause, std::forward<Args>(args)...));
  }

private:
  Error errorFrom(const std::string &cause) const;

  std::vector<const Operand *> inputs_; ///< Null for one that is left out.
};

} // namespace shardc::ir::onnx

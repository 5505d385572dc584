#pragma once

#include "ir/import/common/lowering.h"
#include "ir/import/common/term.h"
#include "ir/import/onnx/element_types.h"
#include "ir/import/onnx/graph.h"
#include "ir/import/onnx/padding_rows.h"
#include "ir/import/onnx/selections.h"
#include "ir/import/onnx/tensor_loader.h"
#include "ir/support/error.h"

#include <llvm/ADT/STLFunctionalExtras.h>

#include <map>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

namespace shardc::ir::onnx {

/// What all nodes of a graph are lowered with.
struct GraphContext {
  const Model &model;
  TensorLoader &loader;
  const ElementTypes &types;
  PaddingRows &paddingRows;
  Selections &selections;
  /// What the tensors before the node have become, and the node of each that has one.
  const llvm::StringMap<Operand> &operands;
  const llvm::StringMap<const Node *> &makers;
  std::optional<int64_t> fixedBatch;
  /// Whether the file tells a batch norm that trains from one that does not.
  bool trainsABatchNorm;
  /// The items of each sequence, by its name.
  std::map<std::string, Operands> &sequences;
  /// Adds a subgraph's nodes, and gives its outputs.
  llvm::function_ref<Operands(const Graph &)> inlineGraph;
};

/// One node as its lowering sees it. Every accessor checks the file, and throws naming the node.
class NodeContext : public NodeBuilder, public GraphContext {
public:
  NodeContext(Builder &builder, const GraphContext &graph, const Node &node,
              std::vector<const Operand *> inputs)
      : NodeBuilder(builder), GraphContext(graph), node(node), inputs_(std::move(inputs)) {}

  const Node &node;

  size_t inputCount() const { return inputs_.size(); }
  bool has(size_t index) const { return index < inputs_.size() && inputs_[index] != nullptr; }
  const Operand &input(size_t index) const;
  Term term(size_t index) const { return {*this, input(index)}; }
  Shape shape(size_t index) const { return shapeOf(input(index)); }
  bool isFloat(size_t index) const { return holdsFloats(input(index)); }
  ValueId value(size_t index) const { return valueOf(input(index)); }
  /// Null unless the input is integers that are known at import.
  const KnownInts *known(size_t index) const { return std::get_if<KnownInts>(&input(index)); }
  /// Empty unless the input is a constant with one element.
  std::optional<double> number(size_t index) const { return numberOf(input(index)); }
  /// Like `number`, but throws unless the input is such a constant.
  double constant(size_t index) const;

  /// Whether the node is a Cast or a CastLike that gives integers.
  bool castsToIntegers() const;

  /// An input that must be known at import.
  const std::vector<Size> &sizes(size_t index) const;
  /// A list that is an input in newer opsets, and an attribute in older ones.
  std::optional<std::vector<Size>> sizesFrom(size_t index, std::string_view attribute) const;
  /// Like `sizesFrom`, for a list that may not depend on the batch size.
  std::optional<Ints> intsFrom(size_t index, std::string_view attribute) const;

  /// Null if the node lacks the attribute.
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

  /// An attribute that must be one of `options`, of which the first is the default.
  std::string choice(std::string_view attribute, const Strings &options) const;

  /// The first input's elements in a shape with as many.
  Operand reshaped(const Shape &shape) const { return term(0).reshaped(shape); }
  /// Keeps the results that the node lists as outputs.
  Operands listed(Operands results) const;

  /// "Gemm '/fc/Gemm'"
  std::string describe() const;

private:
  Error errorFrom(const std::string &cause) const override;

  std::vector<const Operand *> inputs_; ///< Null for an omitted input.
};

} // namespace shardc::ir::onnx

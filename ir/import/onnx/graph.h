#pragma once

#include "ir/core/program.h"
#include "ir/forms/onnx_element_type.h"

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

/// An ONNX file as plain structs, which spare the importer protobuf's headers. Nothing in them has
/// been checked.
namespace shardc::ir::onnx {

/// The type's name as NumPy spells it.
std::string toString(ElementType type);
bool isFloatingPoint(ElementType type);
constexpr bool isInteger(ElementType type) {
  return type == ElementType::Int32 || type == ElementType::Int64;
}

/// Undefined for a number that no type can have.
ElementType elementTypeOf(int64_t number);
/// The width of an integer type that fits in an i64; 0 for any other type.
int64_t bitsOf(ElementType type);

using Metadata = std::map<std::string, std::string, std::less<>>;

struct Tensor {
  std::string name;
  ElementType type = ElementType::Undefined;
  Ints dims;
  /// Little-endian elements of `type`, however the file spelled them.
  Bytes data;
  /// The location, offset and length of the elements, if another file holds them.
  std::optional<Metadata> external;
  /// False for a captured parameter of which the file has only the shape.
  bool hasValues = true;
};

/// A size, or its name. An unknown size without a name is "".
using DeclaredDim = std::variant<int64_t, std::string>;

struct ValueInfo {
  std::string name;
  ElementType type = ElementType::Undefined; ///< Undefined for anything but a tensor.
  std::optional<std::vector<DeclaredDim>> shape;
  Metadata metadata;
  /// For an input that holds each example's list end to end: the first input whose lists are as
  /// long, which may be itself. Set by `withBagNodes`.
  std::string firstList;
};

/// `monostate` stands for a graph and for the kinds that no supported op takes.
using NodeAttribute = std::variant<std::monostate, int64_t, float, std::string, Ints,
                                   std::vector<float>, Tensor, Strings>;

struct Graph;

struct Node {
  std::string name; ///< The first output's name, if the file gives none.
  std::string type; ///< Outside ONNX's own domain, "domain.Type".
  Strings inputs;   ///< "" for an optional input that is left out.
  Strings outputs;
  std::map<std::string, NodeAttribute, std::less<>> attributes;
  std::vector<Graph> subgraphs;
  Metadata metadata;

  /// `types` has a space between its names.
  bool isOneOf(std::string_view types) const;
  /// Both return null if the node has no attribute of that name and kind.
  const Graph *findSubgraph(std::string_view attribute) const;
  template <typename T> const T *findAttribute(std::string_view attribute) const {
    const auto found = attributes.find(attribute);
    return found == attributes.end() ? nullptr : std::get_if<T>(&found->second);
  }
};

/// The value of a Constant; empty for any other node.
std::optional<Tensor> constantOf(const Node &node);

struct Graph {
  std::string attribute; ///< The attribute that holds a subgraph, or else the graph's name.
  std::vector<Node> nodes;
  std::vector<Tensor> initializers;
  /// The inputs without the initializers, which older files list as inputs too.
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
  std::vector<ValueInfo> described;
  Metadata metadata;
  bool hasSparseInitializers = false;
};

struct Model {
  std::string file;
  std::string producer;
  int64_t irVersion = 0;
  int64_t opset = 0; ///< The version of ONNX's own domain; 0 if the model does not import it.
  Graph graph;
  /// The graphs of `training_info`.
  std::vector<Graph> trainingGraphs;

  /// Whether shardc's Python package wrote the file, which then states what other exporters lose.
  bool isCaptured() const { return producer == "shardc.capture"; }
};

} // namespace shardc::ir::onnx

#include "ir/import/onnx/graph.h"

#include <fmt/core.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <algorithm>
#include <utility>

namespace shardc::ir::onnx {

std::string toString(ElementType type) {
  static constexpr std::array kNames{
      "undefined",      "float32",    "uint8",          "int8",       "uint16",   "int16",
      "int32",          "int64",      "string",         "bool",       "float16",  "float64",
      "uint32",         "uint64",     "complex64",      "complex128", "bfloat16", "float8e4m3fn",
      "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz", "uint4",      "int4",     "float4e2m1"};
  const auto index = static_cast<size_t>(type);
  return index < kNames.size() ? kNames[index] : fmt::format("type {}", static_cast<int>(type));
}

bool isFloatingPoint(ElementType type) { return toString(type).find("float") != std::string::npos; }

ElementType elementTypeOf(int64_t number) {
  return std::in_range<int32_t>(number) ? static_cast<ElementType>(number) : ElementType::Undefined;
}

int64_t bitsOf(ElementType type) {
  switch (type) {
  case ElementType::Int8:
  case ElementType::Uint8:
    return 8;
  case ElementType::Int16:
  case ElementType::Uint16:
    return 16;
  case ElementType::Int32:
  case ElementType::Uint32:
    return 32;
  case ElementType::Int64:
    return 64;
  default:
    return 0;
  }
}

bool Node::isOneOf(std::string_view types) const {
  return llvm::is_contained(llvm::split(types, ' '), llvm::StringRef(type));
}

const Graph *Node::findSubgraph(std::string_view attribute) const {
  const auto found = std::ranges::find(subgraphs, attribute, &Graph::attribute);
  return found == subgraphs.end() ? nullptr : &*found;
}

template <typename T> static Tensor tensorOf(std::vector<T> values, const Ints &dims) {
  return {.type = std::is_same_v<T, float> ? ElementType::Float32 : ElementType::Int64,
          .dims = dims,
          .data = Bytes::own(std::move(values))};
}

std::optional<Tensor> constantOf(const Node &node) {
  if (node.type != "Constant")
    return std::nullopt;
  if (const auto *number = node.findAttribute<float>("value_float"))
    return tensorOf<float>({*number}, {});
  if (const auto *number = node.findAttribute<int64_t>("value_int"))
    return tensorOf<int64_t>({*number}, {});
  if (const auto *list = node.findAttribute<std::vector<float>>("value_floats"))
    return tensorOf(*list, {std::ssize(*list)});
  if (const auto *list = node.findAttribute<Ints>("value_ints"))
    return tensorOf(*list, {std::ssize(*list)});
  const auto *tensor = node.findAttribute<Tensor>("value");
  return tensor != nullptr ? std::optional(*tensor) : std::nullopt;
}

} // namespace shardc::ir::onnx

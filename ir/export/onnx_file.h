#pragma once

#include "ir/core/program.h"
#include "ir/forms/onnx_element_type.h"

/// An ONNX model in plain structs, which keep protobuf's headers in one file.
namespace shardc::ir::serving {

inline constexpr int64_t kOpset = 17;

using onnx::ElementType;

constexpr ElementType elementOf(DType dtype) {
  return dtype == DType::F32 ? ElementType::Float32 : ElementType::Int64;
}

struct Node {
  std::string op;
  Strings inputs;
  std::string output;
  /// Of the kinds Int, Ints, String and Literal.
  Attributes attributes;
};

struct Initializer {
  std::string name;
  DType dtype = DType::F32;
  Ints shape;
  Bytes data;
  /// Where a file beside the model holds the data: its name, and the offset in it.
  std::string location;
  int64_t offset = 0;
};

struct Port {
  std::string name;
  Type type;
};

struct Graph {
  std::vector<Port> inputs, outputs;
  std::vector<Initializer> initializers;
  std::vector<Node> nodes;
};

std::string serialize(const Graph &graph);

} // namespace shardc::ir::serving

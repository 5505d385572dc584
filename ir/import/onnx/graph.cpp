#include "ir/import/onnx/graph.h"

#include <fmt/core.h>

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

} // namespace shardc::ir::onnx

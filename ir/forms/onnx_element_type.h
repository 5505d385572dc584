#pragma once

#include <cstdint>

namespace shardc::ir::onnx {

/// The element types that import and export use, with ONNX's own numbers. A file may hold others.
enum class ElementType : int32_t { // NOLINT(performance-enum-size)
  Undefined = 0,
  Float32 = 1,
  Uint8 = 2,
  Int8 = 3,
  Uint16 = 4,
  Int16 = 5,
  Int32 = 6,
  Int64 = 7,
  Bool = 9,
  Float64 = 11,
  Uint32 = 12,
  Uint64 = 13,
};

} // namespace shardc::ir::onnx

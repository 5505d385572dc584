#pragma once

#include "ir/core/type.h"

#include <string>

namespace shardc::runtime {

/// A program input that an entry of [data.inputs] fills. The compiler has checked that the entry
/// exists, and that its keys and columns suit the input.
struct Feed {
  std::string name;
  ir::DType dtype = ir::DType::F32;
  /// The values of an example, or of one element of its list.
  int64_t width = 1;
  bool isRagged = false;
  /// Whether it takes integers from 2^63 on, whose bits look negative.
  bool isUnsigned = false;
  /// Whether it is the label of a loss over two classes, 0 and 1.
  bool isBinary = false;
  /// Another ragged feed whose lists must be as long as its own, or empty.
  std::string pairedWith;
};

} // namespace shardc::runtime

#pragma once

#include "ir/core/module.h"
#include "ir/support/files.h"

#include <llvm/ADT/ArrayRef.h>

#include <string>

namespace shardc::ir {

/// Writes a Python pickle of a dict of float32 NumPy arrays, which is what Paddle's `.pdparams`
/// holds, in bounded memory. The file appears whole, on commit, or not at all.
class PickledArraysWriter {
public:
  PickledArraysWriter(const std::string &path, IfExists ifExists);

  /// Starts an array, whose values `write` then takes in row-major order, in large parts.
  void begin(const std::string &name, const Ints &shape);
  void write(llvm::ArrayRef<float> values);
  void commit();

private:
  void endArray();

  std::string path_;
  OutputFile file_;
  bool isInArray_ = false;
  int64_t valuesDue_ = 0;
};

} // namespace shardc::ir

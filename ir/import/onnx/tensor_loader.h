#pragma once

#include "ir/import/onnx/graph.h"

#include <map>
#include <string>

namespace shardc::ir::onnx {

/// Checks a model's tensors and finds their elements, mapping each external file once.
class TensorLoader {
public:
  explicit TensorLoader(std::string modelFile) : modelFile_(std::move(modelFile)) {}

  /// Integers and booleans become i64, and only they may be empty. Doubles become f32. `what` names
  /// the tensor in errors, as in "the initializer 'w'".
  Literal load(const Tensor &tensor, const std::string &what);

private:
  Bytes externalData(const Metadata &entries, size_t expectedSize, const std::string &what);
  const Bytes &externalFile(const std::string &location, const std::string &what);

  std::string modelFile_;
  std::map<std::string, Bytes> files_;
};

} // namespace shardc::ir::onnx

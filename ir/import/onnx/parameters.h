#pragma once

#include "ir/import/onnx/graph.h"

#include <string>
#include <vector>

/// ONNX does not say which tensors are trained. This works it out from what each of PyTorch's
/// exporters leaves behind; docs/reference/onnx-ops.md has the rule.
namespace shardc::ir::onnx {

struct FoundParameter {
  std::string name;
  const Tensor *tensor = nullptr;
  /// For a parameter that is not an initializer, the Identity that copies another's initial values
  /// to it.
  const Node *aliasNode = nullptr;
  bool isBuffer = false; ///< Saved with the weights, but never trained.
};

struct FoundParameters {
  /// Initializers in the file's order, and then aliases. Any other initializer is a constant.
  std::vector<FoundParameter> parameters;
  /// Tensors that the exporter computed from other weights, and that are trained instead of those.
  Strings folded;
  /// All of PyTorch's parameters, where the file lists them.
  Strings declared;
  /// Parameters of PyTorch's model that the file lacks.
  Strings lost;
  /// The folded tensors that were computed from several parameters.
  Strings combined;
  /// Tensors that are trained, though they may be buffers.
  Strings doubtful;
  /// The layers with running statistics, where the file lists them.
  Strings batchNorms;
  /// Whether dynamo's graph optimizer ran, some of whose changes leave no trace.
  bool wasOptimized = false;
  /// Whether the TorchScript exporter ran in evaluation mode, as far as the file shows.
  bool wasInEvaluationMode = false;
};

FoundParameters findParameters(const Model &model);

} // namespace shardc::ir::onnx

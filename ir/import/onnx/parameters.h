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
  /// The Identity that gives it another parameter's first values, if it is no initializer itself.
  const Node *aliasNode = nullptr;
  bool isBuffer = false; ///< Saved with the weights, but never trained.
};

struct FoundParameters {
  /// Initializers in the file's order, and then aliases. Any other initializer is a constant.
  std::vector<FoundParameter> parameters;
  /// Made by the exporter from other weights, and trained in their place.
  Strings folded;
  /// All of PyTorch's parameters, where the file lists them.
  Strings declared;
  /// In PyTorch's model, but not in the file.
  Strings lost;
  /// Of the folded, those that the exporter made from several parameters.
  Strings combined;
  /// Trained, though they may be buffers.
  Strings doubtful;
  /// The layers with running statistics, where the file lists them.
  Strings batchNorms;
  /// By dynamo's optimizer, some of whose changes leave no trace.
  bool wasOptimized = false;
  /// By the TorchScript exporter, as far as that shows.
  bool wasInEvaluationMode = false;
};

FoundParameters findParameters(const Model &model);

} // namespace shardc::ir::onnx

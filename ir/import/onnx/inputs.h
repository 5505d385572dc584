#pragma once

#include "ir/import/common/options.h"
#include "ir/import/onnx/graph.h"

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace shardc::ir::onnx {

inline constexpr const char *kDynamicBatchAdvice =
    "export with a variable first dimension: dynamic_axes={name: {0: \"batch\"}} for each input, "
    "or dynamic_shapes with dynamo=True";

struct InputTypes {
  /// One for each input of the graph, each [B, fixed sizes...]. For a list, B stands for its size.
  std::vector<Type> types;
  /// The size that stands for the batch, if the model was exported with a fixed one.
  std::optional<int64_t> fixedBatch;
  /// The open sizes by name, as the job fixes them.
  std::map<std::string, int64_t> sizesFromJob;
};

/// Whether an input has a variable size after its first, which only a job can fix.
bool hasOpenSizes(const Graph &graph);

InputTypes resolveInputs(const Model &model, const ImportOptions &options);

} // namespace shardc::ir::onnx

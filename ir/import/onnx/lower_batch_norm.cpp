#include "ir/import/common/batch_norm.h"
#include "ir/import/onnx/lowering.h"
#include "ir/import/onnx/torch_call.h"

namespace shardc::ir::onnx {

/// Exporters often write every layer in evaluation mode, whatever the model's. Only beside a layer
/// in training mode does that mode show that a layer was meant to keep its statistics.
static bool keepsItsStatistics(const NodeContext &c) {
  return c.trainsABatchNorm && !isTrainingBatchNorm(c.node);
}

static Operands lowerBatchNorm(const NodeContext &c) {
  if (c.get<int64_t>("spatial", 1) == 0)
    throw c.error("has spatial = 0").fix("export the model with opset 9 or later");
  Operands results = batchNormalized(c, {.x = c.value(0),
                                         .scale = c.value(1),
                                         .bias = c.value(2),
                                         .mean = c.value(3),
                                         .variance = c.value(4),
                                         .epsilon = c.get<float>("epsilon", 1e-5F),
                                         .momentum = c.get<float>("momentum", 0.9F),
                                         .keepsStatistics = keepsItsStatistics(c),
                                         .isUnbiased = c.model.isCaptured()});
  results.resize(std::min(results.size(), c.node.outputs.size()));
  return results;
}

Lowerings batchNormLowerings() {
  return {{.type = "BatchNormalization",
           .lower = lowerBatchNorm,
           .maxInputs = 5,
           .attributes = {"epsilon", "momentum", "spatial", "training_mode"}}};
}

} // namespace shardc::ir::onnx

#pragma once

#include "ir/import/common/options.h"
#include "ir/import/onnx/parameters.h"

namespace shardc::ir::onnx {

/// PyTorch's exporters optimise for inference by default. Refuses to train a model in which that
/// has changed what is learned, and warns where it may have, or has only renamed weights.
void checkExportForTraining(const Model &model, const FoundParameters &found, const Module &module,
                            const ImportOptions &options);

} // namespace shardc::ir::onnx

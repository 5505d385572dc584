#pragma once

#include "ir/import/common/options.h"
#include "ir/import/onnx/graph.h"

namespace shardc::ir::onnx {

/// An export with a fixed batch leaves x.size(0) behind as a number like any other. Refuses to
/// train a model that makes a mean over the batch with that number, and warns of other divisions.
void checkDivisionsByBatch(const Model &model, const Program &forward, int64_t fixedBatch,
                           const ImportOptions &options);

} // namespace shardc::ir::onnx

#pragma once

#include "ir/import/common/summary.h"
#include "ir/import/onnx/graph.h"

namespace shardc::ir::onnx {

/// What the file declares. It lowers no op and reads no weights.
ModelSummary summarize(const Model &model);

} // namespace shardc::ir::onnx

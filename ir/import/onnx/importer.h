#pragma once

#include "ir/import/common/options.h"
#include "ir/import/onnx/graph.h"

namespace shardc::ir::onnx {

/// Gives a verified module, and warns where the export has lost something that training needs.
Module importModel(const Model &model, const ImportOptions &options);

} // namespace shardc::ir::onnx

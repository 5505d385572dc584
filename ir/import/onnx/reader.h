#pragma once

#include "ir/import/onnx/graph.h"

#include <string>
#include <string_view>

namespace shardc::ir::onnx {

/// Looks at the first three bytes only, so that a truncated model passes.
bool looksLikeOnnx(std::string_view content);

/// Opens no other file: `TensorLoader` follows external data.
Model readModel(std::string_view content, const std::string &file);

} // namespace shardc::ir::onnx

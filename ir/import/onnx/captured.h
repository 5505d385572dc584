#pragma once

#include "ir/import/onnx/graph.h"

/// The files that shardc's Python package writes. docs/reference/formats.md describes them.
namespace shardc::ir::onnx {

inline constexpr int64_t kCaptureVersion = 1;

/// The key in a tensor's metadata that makes it a parameter. Its value is "trained" or "frozen".
inline constexpr std::string_view kParameterKey = "shardc.parameter";

/// Gives every graph the parameters of the main one as initializers, also those that are listed as
/// inputs because they have no values.
void shareParameters(Model &model);

} // namespace shardc::ir::onnx

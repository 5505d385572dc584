#pragma once

#include "ir/import/model.h"
#include "tests/support/testing.h"

#include <string>
#include <string_view>

namespace shardc::test {

/// Serialises a graph in ONNX's text syntax, from its inputs on: "(float[N] x) => (float y) {...}".
/// `extra`, in protobuf's text format, is merged into the ModelProto.
std::string onnxBytes(std::string_view graph, std::string_view extra = "", int opset = 17);

/// Loads that model from a file named model.onnx.
ir::Module importGraph(std::string_view graph, std::string_view extra = "",
                       const ir::ImportOptions &options = {});
std::string importError(std::string_view graph, std::string_view extra = "",
                        const ir::ImportOptions &options = {});

/// The path of tests/fixtures/onnx/NAME.onnx.
std::string casePath(std::string_view name);

/// The ops' names in order, without `read` and `constant`.
ir::Strings opsOf(const ir::Module &module);
/// The first op with this name; throws if there is none.
const ir::Op &firstOp(const ir::Module &module, ir::OpName name);
/// The first output's type, as in "f32[B,3]".
std::string outputType(const ir::Module &module);
ir::Strings parameterNames(const ir::Module &module);

} // namespace shardc::test

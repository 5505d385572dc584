#include "ir/import/onnx/importer.h"
#include "ir/import/onnx/reader.h"
#include "ir/import/onnx/summary.h"
#include "tests/fuzz/fuzzing.h"

void shardc::fuzz::fuzzOne(std::string_view input) {
  const ir::onnx::Model model = ir::onnx::readModel(input, scratchPath("model.onnx"));
  allowRefusal([&] { ir::onnx::summarize(model); });
  ir::onnx::importModel(model, {});
}

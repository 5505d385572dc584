#include "ir/export/onnx_export.h"

#include "ir/export/graph_writer.h"

namespace shardc::ir {

static const serving::Rules &exportRules() {
  static const serving::Rules rules = [] {
    serving::Rules all = serving::denseRules();
    all.merge(serving::tableRules());
    return all;
  }();
  return rules;
}

bool hasOnnxRule(OpName op) { return exportRules().contains(op); }

std::string toOnnx(const Module &module, const Program &program, const ExportedWeights &weights) {
  serving::GraphWriter writer(program, weights);
  for (const Op &op : program.ops) {
    const OpView view{.module = module, .program = program, .op = op};
    if (!hasOnnxRule(op.name()))
      throw view.error("has no counterpart in ONNX").fix("export the weights as .safetensors");
    if (std::string result = exportRules().at(op.name())(writer, view); !result.empty())
      writer.bind(op.results.front(), std::move(result));
  }
  return serialize(writer.finish());
}

} // namespace shardc::ir

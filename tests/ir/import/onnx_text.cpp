#include "tests/ir/import/onnx_text.h"

#include <google/protobuf/text_format.h>
#include <onnx/defs/parser.h>

#include <stdexcept>

namespace shardc::test {

std::string onnxBytes(std::string_view graph, std::string_view extra, int opset) {
  const std::string text =
      fmt::format("<ir_version: 8, opset_import: [\"\" : {}]> test {}", opset, graph);
  onnx::ModelProto model;
  if (const auto status = onnx::OnnxParser::Parse(model, text.c_str()); !status.IsOK())
    throw std::invalid_argument(status.ErrorMessage());
  if (!google::protobuf::TextFormat::MergeFromString(std::string(extra), &model))
    throw std::invalid_argument(std::string(extra));
  return model.SerializeAsString();
}

ir::Module importGraph(std::string_view graph, std::string_view extra,
                       const ir::ImportOptions &options) {
  const TempDir dir;
  return ir::loadModel(dir.write("model.onnx", onnxBytes(graph, extra)), options);
}

std::string importError(std::string_view graph, std::string_view extra,
                        const ir::ImportOptions &options) {
  std::string text = errorOf([&] { importGraph(graph, extra, options); });
  EXPECT_THAT(text, HasSubstr("model.onnx: error: "));
  return text;
}

std::string casePath(std::string_view name) {
  return sourcePath(fmt::format("tests/fixtures/onnx/{}.onnx", name));
}

ir::Strings opsOf(const ir::Module &module) {
  ir::Strings names;
  for (const ir::Op &op : module.programs.at(0).ops)
    if (!op.is("read") && !op.is("constant"))
      names.emplace_back(op.name());
  return names;
}

const ir::Op &firstOp(const ir::Module &module, ir::OpName name) {
  for (const ir::Op &op : module.programs.at(0).ops)
    if (op.is(name))
      return op;
  throw std::out_of_range(std::string(name));
}

std::string outputType(const ir::Module &module) {
  const ir::Program &program = module.programs.at(0);
  return toString(program.typeOf(program.outputs.at(0).value));
}

ir::Strings parameterNames(const ir::Module &module) {
  ir::Strings names;
  for (const ir::Parameter &parameter : module.parameters)
    names.push_back(parameter.name);
  return names;
}

} // namespace shardc::test

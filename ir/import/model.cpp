#include "ir/import/model.h"

#include "ir/core/feeds.h"
#include "ir/forms/binary_form.h"
#include "ir/forms/text_form.h"
#include "ir/import/common/foreign_file.h"
#include "ir/import/onnx/importer.h"
#include "ir/import/onnx/inputs.h"
#include "ir/import/onnx/lowering.h"
#include "ir/import/onnx/pairs.h"
#include "ir/import/onnx/reader.h"
#include "ir/import/onnx/summary.h"
#include "ir/import/paddle/importer.h"
#include "ir/import/paddle/pairs.h"
#include "ir/import/paddle/reader.h"
#include "ir/import/paddle/summary.h"
#include "ir/support/files.h"

namespace shardc::ir {

static FileKind kindOf(std::string_view content) {
  if (looksLikeBinary(content))
    return FileKind::ShardcBinary;
  // A safetensors file starts with a length, whose bytes can be those of an ONNX file.
  if (onnx::looksLikeOnnx(content) && !looksLikeSafetensors(content))
    return FileKind::Onnx;
  if (paddle::looksLikePaddle(content))
    return FileKind::Paddle;
  return looksLikeText(content) ? FileKind::ShardcText : FileKind::Other;
}

FileKind sniffFile(const std::string &path) { return kindOf(readFile(path).view()); }

static Module load(const Bytes &content, const std::string &path, const ImportOptions &options) {
  switch (kindOf(content.view())) {
  case FileKind::Onnx:
    return onnx::importModel(onnx::readModel(content.view(), path), options);
  case FileKind::Paddle:
    return paddle::importProgram(paddle::readProgram(content.view(), path), options);
  case FileKind::ShardcBinary:
    return parseBinary(content, path);
  case FileKind::ShardcText:
    return parseText(content.view(), path);
  case FileKind::Other:
    break;
  }
  throw foreignFileError(content.view(), path);
}

Module loadModel(const std::string &path, const ImportOptions &options) {
  return load(readFile(path), path, options);
}

static TensorSummary summarize(const std::string &name, const Type &type) {
  TensorSummary summary{.name = name, .dtype = type.dtype == DType::F32 ? "float32" : "int64"};
  for (const Dim &dim : type.shape)
    if (dim.isStatic())
      summary.shape.emplace_back(dim.factor);
    else
      summary.shape.emplace_back(toString(dim));
  return summary;
}

static ModelSummary summarize(const Module &module) {
  ModelSummary summary;
  const Program *forward = module.findProgram(Role::Model, phase::kForward);
  if (forward == nullptr)
    forward = module.findProgram(Role::Trainer, phase::kPredict);
  if (forward != nullptr) {
    for (const ValueId input : forward->inputs)
      summary.inputs.push_back(summarize(forward->nameOf(input), forward->typeOf(input)));
    for (const Output &output : forward->outputs)
      summary.outputs.push_back(summarize(output.name, forward->typeOf(output.value)));
  }
  for (const Parameter &parameter : module.parameters) {
    summary.parameters.push_back(summarize(parameter.name, Type::f32(parameter.shape)));
    if (parameter.isHashed)
      summary.parameters.back().shape.front() = "any";
  }
  for (const Program &program : module.programs)
    for (const Op &op : program.ops)
      ++summary.ops[std::string(op.name())];
  return summary;
}

ModelSummary summarizeModel(const std::string &path) {
  const Bytes content = readFile(path);
  const FileKind kind = kindOf(content.view());
  if (kind == FileKind::Onnx)
    return onnx::summarize(onnx::readModel(content.view(), path));
  if (kind == FileKind::Paddle)
    return paddle::summarize(paddle::readProgram(content.view(), path));
  return summarize(load(content, path, {}));
}

std::optional<std::vector<GradientPair>> pairsInFile(const std::string &path) {
  const Bytes content = readFile(path);
  const FileKind kind = kindOf(content.view());
  if (kind == FileKind::Paddle)
    return paddle::pairsOf(paddle::readProgram(content.view(), path));
  if (kind != FileKind::Onnx)
    return std::nullopt;
  const onnx::Model model = onnx::readModel(content.view(), path);
  if (onnx::unsupportedOps(model.graph).empty() && !onnx::hasOpenSizes(model.graph))
    return std::nullopt;
  return onnx::pairsOf(model);
}

} // namespace shardc::ir

#include "ir/import/model.h"
#include "ir/support/json.h"
#include "tools/cli/commands.h"
#include "tools/cli/console.h"

#include <fmt/format.h>

namespace shardc::tools {

using Tensors = std::vector<ir::TensorSummary>;

static auto tensorLists(const ir::ModelSummary &model) {
  return std::array{std::pair("inputs", &model.inputs), std::pair("outputs", &model.outputs),
                    std::pair("parameters", &model.parameters)};
}

static void writeTensor(llvm::json::OStream &json, const ir::TensorSummary &tensor) {
  json.attribute("name", jsonText(tensor.name));
  json.attributeArray("shape", [&] {
    for (const auto &dim : tensor.shape) {
      if (const auto *size = std::get_if<int64_t>(&dim))
        json.value(*size);
      else
        json.value(jsonText(std::get<std::string>(dim)));
    }
  });
  json.attribute("dtype", tensor.dtype);
}

static std::string toJson(const ir::ModelSummary &model) {
  return jsonObject([&](llvm::json::OStream &json) {
    for (const auto &[title, tensors] : tensorLists(model))
      json.attributeArray(title, [&] {
        for (const ir::TensorSummary &tensor : *tensors)
          json.object([&] { writeTensor(json, tensor); });
      });
    json.attributeObject("ops", [&] {
      for (const auto &[op, count] : model.ops)
        json.attribute(jsonText(op), count);
    });
    writeTexts(json, "unsupported", model.unsupported);
    if (model.problems)
      writeTexts(json, "problems", *model.problems);
  });
}

static std::string describe(const Tensors &tensors) {
  std::vector<std::vector<std::string>> rows;
  for (const ir::TensorSummary &tensor : tensors) {
    std::vector<std::string> dims;
    dims.reserve(tensor.shape.size());
    for (const auto &dim : tensor.shape)
      dims.push_back(std::visit([](const auto &size) { return fmt::to_string(size); }, dim));
    rows.push_back({tensor.name, tensor.dtype, fmt::format("[{}]", fmt::join(dims, ", "))});
  }
  return formatTable(rows);
}

static std::string describe(const ir::ModelSummary &model) {
  std::string text;
  for (const auto &[title, tensors] : tensorLists(model))
    text += fmt::format("{}\n{}", title, describe(*tensors));
  std::vector<std::vector<std::string>> rows;
  rows.reserve(model.ops.size());
  for (const auto &[op, count] : model.ops)
    rows.push_back({op, std::to_string(count)});
  text += fmt::format(
      "ops\n{}unsupported\n  {}\n", formatTable(rows),
      model.unsupported.empty() ? "none" : fmt::to_string(fmt::join(model.unsupported, ", ")));
  if (model.problems && !model.problems->empty())
    text += fmt::format("problems\n  {}\n", fmt::join(*model.problems, "\n  "));
  return text;
}

void inspectCommand(const std::string &model, bool json) {
  const ir::ModelSummary summary = ir::summarizeModel(model);
  printResult(json ? toJson(summary) : describe(summary));
}

} // namespace shardc::tools

// Each tests/fixtures/onnx/NAME.json holds inputs for NAME.onnx, and what ONNX Runtime gives for
// them.
#include "ir/import/model.h"
#include "tests/support/harness/program_runner.h"
#include "tests/support/testing.h"

#include <llvm/Support/JSON.h>

#include <filesystem>

namespace shardc::test {
namespace {

std::vector<std::string> allCases() {
  std::vector<std::string> names;
  for (const auto &entry : std::filesystem::directory_iterator(sourcePath("tests/fixtures/onnx")))
    if (entry.path().extension() == ".json")
      names.push_back(entry.path().stem());
  std::ranges::sort(names);
  return names;
}

template <typename T> std::vector<T> numbers(const llvm::json::Value &tensor, const char *field) {
  std::vector<T> values;
  for (const llvm::json::Value &value : *tensor.getAsObject()->getArray(field))
    values.push_back(static_cast<T>(value.getAsNumber().value_or(-1)));
  return values;
}

class OnnxCase : public testing::TestWithParam<std::string> {};

TEST_P(OnnxCase, GivesWhatOnnxRuntimeGives) {
  const std::string stem = sourcePath("tests/fixtures/onnx/" + GetParam());
  const llvm::json::Value json = llvm::cantFail(llvm::json::parse(readText(stem + ".json")));
  const llvm::json::Object &inputs = *json.getAsObject()->getObject("inputs");
  const int64_t rows = numbers<int64_t>(inputs.begin()->second, "shape").at(0);
  ir::ImportOptions options;
  for (const auto &[name, tensor] : inputs)
    options.inputWidths[name.str()] = std::ssize(numbers<double>(tensor, "values")) / rows;
  ProgramRunner runner(ir::loadModel(stem + ".onnx", options));
  const ir::Program &program = runner.program();

  std::vector<Bytes> held;
  std::vector<const void *> pointers;
  for (const ir::ValueId input : program.inputs) {
    const llvm::json::Value &tensor = *inputs.get(program.nameOf(input));
    held.push_back(program.typeOf(input).dtype == ir::DType::F32
                       ? Bytes::own(numbers<float>(tensor, "values"))
                       : Bytes::own(numbers<int64_t>(tensor, "values")));
    pointers.push_back(held.back().view().data());
  }
  runner.run(pointers, rows);

  for (const auto &[key, tensor] : *json.getAsObject()->getObject("outputs")) {
    const std::string name = key.str();
    SCOPED_TRACE(name);
    ASSERT_NE(program.findOutput(name), nullptr);
    const ir::Type &type = program.typeOf(program.findOutput(name)->value);
    std::vector<int64_t> shape;
    shape.reserve(type.shape.size());
    for (const ir::Dim &dim : type.shape)
      shape.push_back(dim.factor * (dim.isStatic() ? 1 : rows));
    EXPECT_EQ(shape, numbers<int64_t>(tensor, "shape"));
    if (type.dtype == ir::DType::I64)
      EXPECT_EQ(runner.output<int64_t>(name), numbers<int64_t>(tensor, "values"));
    else
      EXPECT_THAT(runner.output(name),
                  testing::Pointwise(testing::FloatNear(1e-5), numbers<float>(tensor, "values")));
  }
}

INSTANTIATE_TEST_SUITE_P(Files, OnnxCase, testing::ValuesIn(allCases()), [](const auto &info) {
  std::string name = info.param;
  std::ranges::replace(name, '.', '_');
  return name;
});

} // namespace
} // namespace shardc::test

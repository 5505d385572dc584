// Each tests/fixtures/paddle/ops/NAME.json holds inputs and weights for NAME.pdmodel, and the
// outputs and gradients that Paddle gives for them. A case named pir_NAME is Paddle 3's, in
// pir/ops.
#include "ir/import/model.h"
#include "passes/passes.h"
#include "tests/e2e/paddle/pir_files.h"
#include "tests/support/harness/program_runner.h"
#include "tests/support/testing.h"

#include <llvm/Support/JSON.h>

#include <filesystem>

namespace shardc::test {
namespace {

using namespace ir;

constexpr int64_t kCaseRows = 3;

std::vector<std::string> allCases() {
  std::vector<std::string> names;
  for (const auto &entry :
       std::filesystem::directory_iterator(sourcePath("tests/fixtures/paddle/ops")))
    if (entry.path().extension() == ".json")
      names.push_back(entry.path().stem());
  for (const auto &entry : std::filesystem::directory_iterator(pirFile("ops")))
    if (entry.path().extension() == ".json")
      names.push_back("pir_" + entry.path().stem().string());
  std::ranges::sort(names);
  return names;
}

template <typename T> std::vector<T> numbers(const llvm::json::Value &list) {
  std::vector<T> values;
  for (const llvm::json::Value &value : *list.getAsArray())
    values.push_back(static_cast<T>(value.getAsNumber().value()));
  return values;
}

MATCHER(isClose, "") {
  const auto [ours, paddles] = arg;
  return std::abs(ours - paddles) <= 2e-5 * (1 + std::abs(paddles));
}

class PaddleCase : public testing::TestWithParam<std::string> {
protected:
  const llvm::json::Object &section(const char *name) const {
    return *json_.getAsObject()->getObject(name);
  }

  /// With Paddle's weights, and only this one of its programs.
  Module modelWith(std::string_view phase) const {
    const TempDir dir;
    Module module = loadModel(isPir_ ? dir.write("main.json", inflated(stem_ + ".program.json.gz"))
                                     : stem_ + ".pdmodel");
    std::erase_if(module.programs, [&](const Program &program) { return program.phase != phase; });
    for (Parameter &parameter : module.parameters)
      parameter.initial = Bytes::own(numbers<float>(*section("parameters").get(parameter.name)));
    return module;
  }

  void run(ProgramRunner &runner) const {
    std::vector<Bytes> held;
    std::vector<const void *> pointers;
    for (const ValueId input : runner.program().inputs) {
      const llvm::json::Value &values = *section("inputs").get(runner.program().nameOf(input));
      held.push_back(runner.program().typeOf(input).dtype == DType::F32
                         ? Bytes::own(numbers<float>(values))
                         : Bytes::own(numbers<int64_t>(values)));
      pointers.push_back(held.back().view().data());
    }
    runner.run(pointers, kCaseRows);
  }

private:
  bool isPir_ = GetParam().starts_with("pir_");
  std::string stem_ = isPir_ ? pirFile("ops/" + GetParam().substr(4))
                             : sourcePath("tests/fixtures/paddle/ops/" + GetParam());
  llvm::json::Value json_ = llvm::cantFail(llvm::json::parse(readText(stem_ + ".json")));
};

TEST_P(PaddleCase, GivesPaddlesOutputs) {
  ProgramRunner runner(modelWith(phase::kForward));
  run(runner);
  const Program &program = runner.program();
  ASSERT_EQ(program.outputs.size(), section("outputs").size());
  for (const Output &output : program.outputs) {
    SCOPED_TRACE(output.name);
    const llvm::json::Object &expected = *section("outputs").getObject(output.name);
    Ints shape;
    for (const Dim &dim : program.typeOf(output.value).shape)
      shape.push_back(dim.factor * (dim.isStatic() ? 1 : kCaseRows));
    EXPECT_EQ(shape, numbers<int64_t>(*expected.get("shape")));
    EXPECT_THAT(runner.output(output.name),
                testing::Pointwise(isClose(), numbers<float>(*expected.get("values"))));
  }
}

TEST_P(PaddleCase, GivesPaddlesGradients) {
  Module module = modelWith(phase::kLoss);
  for (Parameter &parameter : module.parameters)
    parameter.staysDense = true;
  Program &step = module.programs.at(0);
  step.phase = phase::kStep;
  passes::deriveBackward(module);
  step.outputs.clear();
  for (const Op &op : step.ops)
    if (op.is("gradient"))
      step.outputs.push_back({.name = op.get<std::string>("parameter"), .value = op.operands[0]});

  ProgramRunner runner(module);
  run(runner);
  ASSERT_EQ(step.outputs.size(), section("gradients").size());
  for (const auto &[name, values] : section("gradients"))
    EXPECT_THAT(runner.output(name.str()), testing::Pointwise(isClose(), numbers<float>(values)))
        << name.str();
}

INSTANTIATE_TEST_SUITE_P(Files, PaddleCase, testing::ValuesIn(allCases()),
                         [](const auto &info) { return info.param; });

} // namespace
} // namespace shardc::test

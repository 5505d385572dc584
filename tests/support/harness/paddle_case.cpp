#include "tests/support/harness/paddle_case.h"

#include "ir/import/model.h"
#include "ir/job/job_file.h"
#include "passes/passes.h"
#include "tests/support/harness/pir_files.h"
#include "tests/support/harness/program_runner.h"
#include "tests/support/testing.h"

#include <llvm/Support/JSON.h>

#include <filesystem>

namespace shardc::test {
namespace {

using namespace ir;

constexpr int64_t kCaseRows = 3;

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

class StoredCase {
public:
  explicit StoredCase(const std::string &name)
      : isPir_(name.starts_with("pir_")),
        stem_(isPir_ ? pirFile("ops/" + name.substr(4))
                     : sourcePath("tests/fixtures/paddle/ops/" + name)) {}

  /// Empty if the case has no such section.
  const llvm::json::Object &section(const char *name) const {
    static const llvm::json::Object none;
    const llvm::json::Object *found = json_.getAsObject()->getObject(name);
    return found == nullptr ? none : *found;
  }

  /// With Paddle's weights, and only this one of its programs.
  Module modelWith(std::string_view phase) const {
    // A recurrent layer over ragged rows needs a bound on their number.
    Job job = parseJob(
        "data = { format = 'slots', train = 'rows', inputs = { '*' = { max_length = 8 } } }",
        "job.toml");
    job.train.batch = kCaseRows;
    const TempDir dir;
    const std::string file =
        isPir_ ? dir.write("main.json", inflated(stem_ + ".program.json.gz")) : stem_ + ".pdmodel";
    Module module = loadModel(file, {.job = &job});
    std::erase_if(module.programs, [&](const Program &program) { return program.phase != phase; });
    for (Parameter &parameter : module.parameters)
      parameter.initial = Bytes::own(numbers<float>(*section("parameters").get(parameter.name)));
    // Paddle's results are those of training, in which a batch norm takes the batch's statistics.
    Program &program = module.programs.at(0);
    program.phase = phase::kStep;
    passes::chooseBranchesIn(program);
    program.phase = phase;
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
  bool isPir_;
  std::string stem_;
  llvm::json::Value json_ = llvm::cantFail(llvm::json::parse(readText(stem_ + ".json")));
};

} // namespace

std::vector<std::string> paddleCases() {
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

void expectPaddlesOutputs(const std::string &name) {
  const StoredCase stored(name);
  Module module = stored.modelWith(phase::kForward);
  passes::chooseBranchesIn(module.programs.at(0));
  ProgramRunner runner(module);
  stored.run(runner);
  const Program &program = runner.program();
  ASSERT_EQ(program.outputs.size(), stored.section("outputs").size());
  for (const Output &output : program.outputs) {
    SCOPED_TRACE(output.name);
    const llvm::json::Object &expected = *stored.section("outputs").getObject(output.name);
    Ints shape;
    for (const Dim &dim : program.typeOf(output.value).shape)
      shape.push_back(dim.factor * (dim.isStatic() ? 1 : kCaseRows));
    EXPECT_EQ(shape, numbers<int64_t>(*expected.get("shape")));
    EXPECT_THAT(runner.output(output.name),
                testing::Pointwise(isClose(), numbers<float>(*expected.get("values"))));
  }
}

void expectPaddlesGradients(const std::string &name) {
  const StoredCase stored(name);
  Module module = stored.modelWith(phase::kLoss);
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
  stored.run(runner);
  ASSERT_EQ(step.outputs.size(),
            stored.section("gradients").size() + stored.section("statistics").size());
  for (const auto &[parameter, values] : stored.section("gradients"))
    EXPECT_THAT(runner.output(parameter.str()),
                testing::Pointwise(isClose(), numbers<float>(values)))
        << parameter.str();
  for (const auto &[statistic, values] : stored.section("statistics")) {
    const Parameter &parameter = module.parameter(statistic.str());
    std::vector<float> next = runner.output(parameter.name);
    for (auto [value, before] : llvm::zip(next, parameter.initial.as<float>()))
      value += static_cast<float>(parameter.update.settings.at("decay")) * before;
    EXPECT_THAT(next, testing::Pointwise(isClose(), numbers<float>(values))) << parameter.name;
  }
}

} // namespace shardc::test

// Each op on large, negative and fractional values, against what
// tests/fixtures/onnx_sweep/make_sweep.py had ONNX Runtime make of them.
#include "ir/export/onnx_export.h"
#include "ir/import/model.h"
#include "ir/job/job_file.h"
#include "passes/pipeline.h"
#include "tests/ir/import/onnx_text.h"
#include "tests/support/harness/predictions.h"
#include "tests/support/harness/program_runner.h"
#include "tests/support/harness/reference.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <onnx/onnx_pb.h>

#include <cmath>
#include <cstdlib>
#include <fstream>

namespace shardc::test {
namespace {

using Words = std::vector<std::string>;

Words wordsOf(llvm::StringRef text) {
  Words words;
  for (const llvm::StringRef word : llvm::split(text, ' '))
    words.push_back(word.str());
  return words;
}

template <typename T> std::vector<T> valuesOf(llvm::ArrayRef<std::string> words) {
  std::vector<T> values;
  for (const std::string &word : words)
    if constexpr (std::is_same_v<T, float>)
      values.push_back(std::strtof(word.c_str(), nullptr));
    else
      values.push_back(std::stoll(word));
  return values;
}

class OnnxSweep : public testing::Test {
protected:
  struct Case {
    int number = 0;
    std::string graph, refusal;
    Words expected;
    bool isExact = false, isElementwise = false;
    std::string bytes() const { return onnxBytes(graph, "", 21); }
  };

  /// Calls `check` with each case that is refused, or with each that is not.
  void forEachCase(bool refused, const std::function<void(const Case &)> &check) const {
    int number = 0, checked = 0;
    for (const llvm::json::Value &value : *json_.getAsObject()->getArray("cases")) {
      const llvm::json::Object &fields = *value.getAsObject();
      const Case each{.number = number++,
                      .graph = fields.getString("graph")->str(),
                      .refusal = fields.getString("refused").value_or("").str(),
                      .expected = wordsOf(fields.getString("y").value_or("")),
                      .isExact = fields.get("exact") != nullptr,
                      .isElementwise = fields.get("each") != nullptr};
      if (each.refusal.empty() == refused)
        continue;
      SCOPED_TRACE(each.graph);
      EXPECT_NO_THROW(check(each));
      ++checked;
    }
    EXPECT_GT(checked, 10);
  }

  ir::Module load(const std::string &bytes) const {
    return ir::loadModel(dir_.write("model.onnx", bytes));
  }

  void expectAtRunTime(const std::string &bytes, const Case &each) const {
    ProgramRunner runner(predicting(load(bytes)));
    std::vector<Bytes> held;
    std::vector<const void *> inputs;
    for (const ir::ValueId input : runner.program().inputs) {
      const Words words = inputNamed(runner.program().nameOf(input));
      held.push_back(runner.program().typeOf(input).dtype == ir::DType::F32
                         ? Bytes::own(valuesOf<float>(words))
                         : Bytes::own(valuesOf<int64_t>(words)));
      inputs.push_back(held.back().view().data());
    }
    runner.run(inputs, rows_);
    expectOutput(runner, each.expected, each.isExact);
  }

  /// With constants in place of the inputs: all their elements, or those behind one of the
  /// output's.
  void expectWhenFolded(const Case &each, std::optional<size_t> element) const {
    onnx::ModelProto model;
    model.ParseFromString(each.bytes());
    onnx::GraphProto &graph = *model.mutable_graph();
    const auto body = graph.node();
    graph.clear_node();
    for (onnx::ValueInfoProto &input : *graph.mutable_input()) {
      Words words = inputNamed(input.name());
      if (element)
        words = {words[*element * words.size() / each.expected.size()]};
      addConstant(graph, input, words, element ? 1 : rows_);
      input.set_name("unused:" + input.name());
    }
    graph.mutable_node()->MergeFrom(body);
    ProgramRunner runner(predicting(load(model.SerializeAsString())));
    runner.run();
    expectOutput(runner, element ? Words{each.expected[*element]} : each.expected, each.isExact);
  }

private:
  static ir::Module predicting(ir::Module module) {
    module.programs = {passes::predictionProgram(module)};
    return module;
  }

  Words inputNamed(const std::string &name) const {
    return wordsOf(*json_.getAsObject()->getObject("inputs")->getString(name));
  }

  static void addConstant(onnx::GraphProto &graph, const onnx::ValueInfoProto &input,
                          const Words &words, int64_t rows) {
    onnx::NodeProto &node = *graph.add_node();
    node.set_op_type("Constant");
    node.add_output(input.name());
    onnx::AttributeProto &value = *node.add_attribute();
    value.set_name("value");
    value.set_type(onnx::AttributeProto::TENSOR);
    onnx::TensorProto &tensor = *value.mutable_t();
    tensor.set_data_type(input.type().tensor_type().elem_type());
    tensor.add_dims(rows);
    tensor.add_dims(std::ssize(words) / rows);
    for (const std::string &word : words)
      if (tensor.data_type() == onnx::TensorProto::FLOAT)
        tensor.add_float_data(valuesOf<float>(word).front());
      else if (tensor.data_type() == onnx::TensorProto::INT64)
        tensor.add_int64_data(std::stoll(word));
      else
        tensor.add_int32_data(std::stoi(word));
  }

  static void expectOutput(ProgramRunner &runner, const Words &expected, bool isExact) {
    const ir::Program &program = runner.program();
    if (program.typeOf(program.findOutput("y")->value).dtype == ir::DType::I64) {
      EXPECT_EQ(runner.output<int64_t>("y"), valuesOf<int64_t>(expected));
      return;
    }
    const std::vector<float> actual = runner.output("y"), wanted = valuesOf<float>(expected);
    ASSERT_EQ(actual.size(), wanted.size());
    for (const auto [index, got, want] : llvm::enumerate(actual, wanted))
      ASSERT_TRUE(
          got == want || (std::isnan(got) && std::isnan(want)) ||
          (!isExact && std::isfinite(want) && std::abs(got - want) <= 2e-6 + 2e-5 * std::abs(want)))
          << "element " << index << " is " << got << " for " << want;
  }

  TempDir dir_;
  llvm::json::Value json_ = parseJson(readText(sourcePath("tests/fixtures/onnx_sweep/sweep.json")));
  int64_t rows_ = *json_.getAsObject()->getInteger("rows");
};

TEST_F(OnnxSweep, GivesOnnxRuntimesValuesAtRunTime) {
  forEachCase(false, [&](const Case &each) { expectAtRunTime(each.bytes(), each); });
}

TEST_F(OnnxSweep, GivesThemFromConstants) {
  forEachCase(false, [&](const Case &each) { expectWhenFolded(each, std::nullopt); });
}

// Floats are worked out at import only where they are single.
TEST_F(OnnxSweep, GivesThemFromSingleConstants) {
  forEachCase(false, [&](const Case &each) {
    if (!each.isElementwise || each.graph.find("float[N") == std::string::npos)
      return;
    const size_t stride = each.expected.size() > 100 ? 11 : 1;
    for (size_t element = 0; element < each.expected.size(); element += stride) {
      SCOPED_TRACE(element);
      expectWhenFolded(each, element);
    }
  });
}

TEST_F(OnnxSweep, GivesThemOnceExportedAndImportedAgain) {
  const TempDir dir;
  ir::SafetensorsWriter(dir.path("weights"), IfExists::Replace, {}).commit();
  const ir::ExportedWeights none{.safetensors = readFile(dir.path("weights"))};
  forEachCase(false, [&](const Case &each) {
    const ir::Module module = load(each.bytes());
    const std::string exported = ir::toOnnx(module, passes::predictionProgram(module), none);
    if (const char *folder = std::getenv("SHARDC_SWEEP_EXPORTS"))
      std::ofstream(fmt::format("{}/{}.onnx", folder, each.number), std::ios::binary) << exported;
    expectAtRunTime(exported, each);
  });
}

TEST(OnnxValues, OfACastToBooleansAndOfALargeRemainderAreOnnxRuntimes) {
  const auto predicted = [](const std::string &name) {
    const std::string folder = sourcePath("tests/fixtures/cases/" + name);
    return test::predictedNumbers(folder + "/job.toml", {.inputs = {folder + "/in.csv"}});
  };
  const auto hasRow = [](const std::vector<double> &numbers, const std::vector<double> &row) {
    for (size_t start = 0; start + row.size() <= numbers.size(); start += row.size())
      if (llvm::ArrayRef(numbers).slice(start, row.size()).equals(row))
        return true;
    return false;
  };
  EXPECT_TRUE(hasRow(predicted("cast_like_bool"), {1, 1, 1, 0}));
  EXPECT_TRUE(hasRow(predicted("float_mod"), {6, 4, 6.5}));
}

TEST(OnnxValues, OfAHashKeepAllTheirBitsInAnInt32) {
  const std::string graph = "(int64[N] ids) => (int32 y) { y = Cast<to = 6>(ids) }";
  EXPECT_THAT(opsOf(importGraph(graph)), ElementsAre("wrap"));
  const ir::Job job = ir::parseJob("data.inputs.ids = { columns = 'id', hash = true }", "job.toml");
  EXPECT_THAT(opsOf(importGraph(graph, "", {.job = &job})), ElementsAre());
}

TEST_F(OnnxSweep, RefusesWhatItWouldComputeOtherwise) {
  forEachCase(true, [&](const Case &each) {
    EXPECT_THAT(errorOf([&] { load(each.bytes()); }), HasSubstr(each.refusal));
  });
}

} // namespace
} // namespace shardc::test

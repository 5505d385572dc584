// What is trained in real exports of `Everyday`, the model in tests/fixtures/onnx/make_cases.py.
#include "tests/ir/import/onnx_text.h"

namespace shardc::test {
namespace {

using namespace ir;
using testing::Contains;
using testing::IsEmpty;
using testing::StartsWith;
using testing::UnorderedElementsAreArray;

struct Imported {
  Module module;
  std::string messages;
  Strings trained;
};

Imported import(const std::string &path) {
  testing::internal::CaptureStderr();
  Imported result{.module = loadModel(path), .messages = testing::internal::GetCapturedStderr()};
  for (const Parameter &parameter : result.module.parameters)
    if (!parameter.frozen)
      result.trained.push_back(parameter.name);
  return result;
}

Strings everydayParameters() {
  return {"log_scale", "token",        "table.weight", "left.weight",
          "left.bias", "right.weight", "right.bias"};
}

TEST(OnnxParameters, DynamosRecipeTrainsJustPyTorchsParameters) {
  const Imported imported = import(casePath("dynamo_recipe"));
  EXPECT_THAT(imported.trained, UnorderedElementsAreArray(everydayParameters()));
  EXPECT_TRUE(imported.module.parameter("centre").frozen);
  EXPECT_THAT(imported.messages, IsEmpty());
}

TEST(OnnxParameters, TorchScriptsRecipeAsksAboutBuffers) {
  const Imported imported = import(casePath("script_recipe"));
  Strings expected = everydayParameters();
  expected.emplace_back("centre");
  EXPECT_THAT(imported.trained, UnorderedElementsAreArray(expected));
  EXPECT_THAT(imported.messages,
              AllOf(HasSubstr("'centre'"), HasSubstr("`frozen`"), Not(HasSubstr("warning"))));
}

TEST(OnnxParameters, AnAliasIsAParameterOfItsOwn) {
  const Module module = import(casePath("script_default")).module;
  EXPECT_THAT(module.parameter("right.bias").initial.as<float>(), ElementsAre(0.5, 0.5));
  Strings read;
  for (const Op &op : module.programs[0].ops)
    if (op.is("read"))
      read.push_back(op.get<std::string>("parameter"));
  EXPECT_THAT(read, AllOf(Contains("left.bias").Times(1), Contains("right.bias").Times(1)));
}

TEST(OnnxParameters, AnAliasBetraysAnExportThatDropsDropout) {
  EXPECT_THAT(import(casePath("script_default")).messages, HasSubstr("in evaluation mode"));
}

TEST(OnnxParameters, TorchScriptsFoldedWeightsAreTrainedWithAWarning) {
  const Imported imported = import(casePath("script_default"));
  EXPECT_THAT(imported.trained, Contains(StartsWith("onnx::MatMul_")).Times(2));
  EXPECT_THAT(imported.messages, AllOf(HasSubstr("warning"), HasSubstr("'onnx::MatMul_"),
                                       HasSubstr("do_constant_folding=False")));
}

TEST(OnnxParameters, DynamosFoldedWeightsAreTrainedButNotItsConstants) {
  const Imported imported = import(casePath("dynamo_default"));
  // Of the seven, `right.bias` is merged into its twin.
  EXPECT_EQ(imported.trained.size(), 6U);
  EXPECT_THAT(imported.trained, AllOf(Contains("exp"), Contains(StartsWith("val_")).Times(2)));
  EXPECT_THAT(imported.messages,
              AllOf(HasSubstr("'exp'"), HasSubstr("'right.bias', which this file lacks"),
                    HasSubstr("optimize=False")));
}

TEST(OnnxParameters, DynamosNamesDecideWhereItsMetadataIsStripped) {
  const TempDir dir;
  const Imported imported = import(
      dir.write("model.onnx", onnxBytes(R"((float[N,2] x) => (float y) <float[2] bias = {1.0, 2.0},
          float val_1 = {0.5}, float[2,1] val_2 = {1.0, 2.0}, float[2] lifted_tensor_0 = {1.0, 2.0}>
          { clone = Identity(bias) a = Mul(x, val_1) b = Add(a, clone)
            c = Add(b, lifted_tensor_0) y = MatMul(c, val_2) })",
                                        R"(ir_version: 10 producer_name: "pytorch" graph {
          value_info { name: "bias" } value_info { name: "val_1" } value_info { name: "val_2" }
          value_info { name: "lifted_tensor_0" } })")));
  EXPECT_THAT(parameterNames(imported.module), ElementsAre("bias", "val_2"));
  EXPECT_THAT(imported.messages, HasSubstr("folded weights into 'val_2'"));
}

TEST(OnnxParameters, AnOptimisedExportWarnsEvenWithNoFoldedWeightInSight) {
  const TempDir dir;
  const Imported imported = import(dir.write(
      "model.onnx",
      onnxBytes(
          "(float[N] x) => (float y) <float val_1 = {0.5}> { y = Mul(x, val_1) }",
          R"(ir_version: 10 producer_name: "pytorch" graph { value_info { name: "val_1" } })")));
  EXPECT_THAT(imported.trained, IsEmpty());
  EXPECT_THAT(imported.messages, AllOf(HasSubstr("batch norm"), HasSubstr("optimize=False")));
}

TEST(OnnxParameters, AnInitializerThatIsAlsoAnInputIsAParameter) {
  const Module module = importGraph(
      "(float[N,2] x, float[2] w) => (float y) <float[2] w = {1.0, 2.0}> { y = Mul(x, w) }");
  EXPECT_THAT(parameterNames(module), ElementsAre("w"));
  EXPECT_EQ(module.programs[0].inputs.size(), 1U);
}

TEST(OnnxParameters, AFaithfulExportLoadsInSilence) {
  EXPECT_THAT(import(sourcePath("tests/fixtures/reference/deepfm/model.onnx")).messages, IsEmpty());
}

} // namespace
} // namespace shardc::test

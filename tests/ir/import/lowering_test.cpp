// The structure of imported programs. Their numbers are checked where they are run.
#include "ir/core/dataflow.h"
#include "tests/ir/import/onnx_text.h"

#include <llvm/Support/JSON.h>

#include <filesystem>

namespace shardc::test {
namespace {

using namespace ir;

TEST(OnnxLowering, ReadsDeepFmUnderItsOwnNames) {
  const std::string path = sourcePath("tests/fixtures/reference/deepfm/model.onnx");
  const Module module = loadModel(path);
  EXPECT_EQ(module.file, path);
  EXPECT_THAT(module.symbols, ElementsAre(Symbol{"B", 1}));
  EXPECT_THAT(parameterNames(module), ElementsAre("factors.weight", "linear.weight", "mlp.0.weight",
                                                  "mlp.0.bias", "mlp.2.weight", "mlp.2.bias"));
  EXPECT_EQ(module.parameters[0].initial.size(), 200U * 8 * 4);

  const Program &program = *module.findProgram(Role::Model, phase::kForward);
  EXPECT_EQ(program.nameOf(program.inputs.at(0)), "ids");
  EXPECT_EQ(toString(program.typeOf(program.inputs.at(0))), "i64[B,5]");
  const Op &lookup = firstOp(module, "lookup");
  EXPECT_EQ(lookup.origin, "/factors/Gather");
  EXPECT_EQ(lookup.get<std::string>("ids"), "from_end");
  EXPECT_EQ(program.nameOf(lookup.results[0]), "/factors/Gather_output_0");
  EXPECT_TRUE(definingOps(program)[lookup.operands[0]]->is("read"));
}

TEST(OnnxLowering, ReadsATiedTableOnce) {
  const Module module = loadModel(sourcePath("tests/fixtures/reference/two_tower/model.onnx"));
  Values tables;
  for (const Op &op : module.programs[0].ops)
    if (op.is("lookup"))
      tables.push_back(op.operands[0]);
  ASSERT_EQ(tables.size(), 2U);
  EXPECT_EQ(tables[0], tables[1]);
}

void expectShapesOfCase(const std::filesystem::path &json) {
  SCOPED_TRACE(json.string());
  const llvm::json::Value expected = llvm::cantFail(llvm::json::parse(readText(json)));
  const llvm::json::Object &outputs = *expected.getAsObject()->getObject("outputs");
  const Module module = loadModel(casePath(json.stem().string()));
  const Program &program = module.programs[0];
  ASSERT_EQ(program.outputs.size(), outputs.size());
  for (const Output &output : program.outputs) {
    Ints wanted, actual;
    for (const llvm::json::Value &size : *outputs.getObject(output.name)->getArray("shape"))
      wanted.push_back(size.getAsInteger().value_or(-1));
    for (const Dim &dim : program.typeOf(output.value).shape)
      actual.push_back(dim.factor * (dim.isStatic() ? 1 : 3));
    EXPECT_EQ(actual, wanted) << output.name;
  }
}

TEST(OnnxLowering, GivesOnnxRuntimesShapesInEveryCase) {
  int cases = 0;
  for (const auto &entry : std::filesystem::directory_iterator(sourcePath("tests/fixtures/onnx")))
    if (entry.path().extension() == ".json") {
      expectShapesOfCase(entry.path());
      ++cases;
    }
  EXPECT_GE(cases, 18);
}

TEST(OnnxLowering, DropsDeadOpsButNoInputOrParameter) {
  const Module module = importGraph(R"((float[N,2] x, int32[N] spare) => (float y)
      <float[2] unused = {1.0, 2.0}> { dead = Mul(x, unused) y = Relu(x) })");
  const Program &program = module.programs[0];
  EXPECT_EQ(program.ops.size(), 1U);
  EXPECT_EQ(toString(program.typeOf(program.inputs.at(1))), "i64[B]");
  EXPECT_THAT(module.parameters.at(0).initial.as<float>(), ElementsAre(1, 2));
}

TEST(OnnxLowering, KeepsTensorNamesThatAreAlsoOpNames) {
  const Module module = importGraph(R"((float[N,1] x) => (float matmul)
      <float[1,1] w = {2.0}> { add = Gemm(x, w, w) matmul = Relu(add) })");
  const Program &program = module.programs[0];
  EXPECT_EQ(program.nameOf(firstOp(module, "add").results[0]), "add");
  EXPECT_EQ(program.nameOf(program.outputs[0].value), "matmul");
}

TEST(OnnxLowering, FoldsATransposeIntoOneMatmulForAStack) {
  const Module module = importGraph(R"((float[N,5,2] x) => (float y)
      <float[1,2] w = {1.0, 2.0}> { t = Transpose(w) y = MatMul(x, t) })");
  EXPECT_THAT(opsOf(module), ElementsAre("matmul"));
  EXPECT_EQ(firstOp(module, "matmul").get<int64_t>("transpose_b"), 1);
  EXPECT_EQ(outputType(module), "f32[B,5,1]");
}

TEST(OnnxLowering, KeepsATransposeOfOtherAxes) {
  const Module module = importGraph(R"((float[N,2,2,2] x) => (float y)
      { t = Transpose<perm = [0, 3, 1, 2]>(x) y = MatMul(x, t) })");
  EXPECT_THAT(opsOf(module), ElementsAre("transpose", "matmul"));
}

TEST(OnnxLowering, SlicesForAConstantIndexOnALaterAxis) {
  const Module module = importGraph(R"((float[N,4,2] x) => (float y)
      <int64 i = {-1}> { y = Gather<axis = 1>(x, i) })");
  EXPECT_THAT(opsOf(module), ElementsAre("slice", "reshape"));
  EXPECT_EQ(firstOp(module, "slice").get<int64_t>("start"), 3);
}

TEST(OnnxLowering, FoldsShapeArithmetic) {
  const Module module = importGraph(R"((float[N,4,2] x) => (float y)
      <int64[1] four = {4}, int64[1] rest = {-1}> {
        batch = Shape<end = 1>(x) rows = Mul(batch, four)
        shape = Concat<axis = 0>(rows, rest) y = Reshape(x, shape) })");
  EXPECT_EQ(module.programs[0].ops.size(), 1U);
  EXPECT_EQ(outputType(module), "f32[4*B,2]");
}

TEST(OnnxLowering, CountsTheGlobalBatch) {
  EXPECT_THAT(opsOf(importGraph("(float[N] x) => (float y) { y = ReduceMean<keepdims = 0>(x) }")),
              ElementsAre("reduce_sum", "batch_size", "div"));
  EXPECT_THAT(opsOf(importGraph(R"((float[N] x) => (float y)
                  { n = Size(x) f = Cast<to = 1>(n) y = Mul(x, f) })")),
              ElementsAre("batch_size", "mul"));
}

TEST(OnnxInputs, TakeAnOpenSizeFromTheJob) {
  const char *graph = "(float[N,L,2] x, float[N,L,2] z) => (float y) { y = Add(x, z) }";
  EXPECT_EQ(outputType(importGraph(graph, "", {{{"x", 10}}})), "f32[B,5,2]");
  EXPECT_THAT(importError(graph), HasSubstr("the input 'x' leaves its size 'L' open"));
  EXPECT_THAT(importError(graph, "", {{{"x", 7}}}), HasSubstr("a multiple of 2 columns"));
  EXPECT_THAT(importError(graph, "", {{{"x", 4}, {"z", 6}}}),
              HasSubstr("'L' 3 in the input 'z', but 2 in another"));
}

TEST(OnnxInputs, ReadAFixedFirstSizeAsTheBatch) {
  const auto reshaped = [](std::string_view input, std::string_view target) {
    return outputType(importGraph(
        fmt::format("(float[{}] x) => (float y) <int64[2] s = {{{}}}> {{ y = Reshape(x, s) }}",
                    input, target)));
  };
  EXPECT_EQ(reshaped("4,2,4", "4,-1"), "f32[B,8]");
  EXPECT_EQ(reshaped("4,2,4", "8,4"), "f32[2*B,4]");
  EXPECT_EQ(reshaped("4,2,4", "-1,4"), "f32[2*B,4]");
  EXPECT_EQ(reshaped("1,2,4", "1,8"), "f32[B,8]");
}

TEST(OnnxInputs, AdviseOnAFixedBatchThatCannotVary) {
  for (const char *graph :
       {"(float[4,2] x) => (float y) <int64[2] s = {2,4}> { y = Reshape(x, s) }",
        "(float[2] x) => (float y) <float[2] w = {1.0, 2.0}> { y = Add(x, w) }",
        "(float[2,1] x, float[3,1] z) => (float y) { y = Relu(x) }"})
    EXPECT_THAT(importError(graph), HasSubstr("dynamic_axes")) << graph;
}

TEST(OnnxInputs, WarnOfDividingByAFixedBatch) {
  testing::internal::CaptureStderr();
  importGraph("(float[4] x) => (float y) { n = Constant<value_float = 4.0>() y = Div(x, n) }");
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              HasSubstr("Div 'y' divides by 4, the batch size at export"));
}

} // namespace
} // namespace shardc::test

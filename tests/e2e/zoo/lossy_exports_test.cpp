// Exports that would not train as the model did in PyTorch still predict, but start no training.
#include "ir/job/job_file.h"
#include "tests/ir/import/onnx_text.h"
#include "tests/support/harness/zoo.h"
#include "tools/driver/load.h"

#include <filesystem>
#include <set>

namespace shardc::test {
namespace {

constexpr const char *kByPyTorch = R"(producer_name: "pytorch")";

/// The parser of ONNX's text takes no colons in a name, so "onnx__" stands for "onnx::".
std::string refusalToTrain(const std::string &graph, const ir::Job *job = nullptr) {
  const TempDir dir;
  std::string bytes = onnxBytes(graph, kByPyTorch);
  for (size_t at = 0; (at = bytes.find("onnx__", at)) != std::string::npos;)
    bytes.replace(at, 6, "onnx::");
  const std::string file = dir.write("model.onnx", bytes);
  ir::loadModel(file, {.job = job});
  try {
    ir::loadModel(file, {.job = job, .startsTraining = true});
  } catch (const Error &error) {
    return error.cause();
  }
  return "";
}

TEST(LossyExport, AWeightThatWasDroppedOrMergedIsRefused) {
  EXPECT_THAT(errorOf([] { ir::loadModel(casePath("dynamo_default"), {.startsTraining = true}); }),
              AllOf(HasSubstr("'right.bias', which this file lacks"), HasSubstr("optimize=False")));
  EXPECT_NO_THROW(ir::loadModel(casePath("script_default"), {.startsTraining = true}));
}

TEST(LossyExport, AComputedWeightIsRefusedUnlessFrozen) {
  const std::string graph =
      "(float[N,2] x) => (float y) <float[2] onnx__Mul_1 = {1, 2}> { y = Mul(x, onnx__Mul_1) }";
  EXPECT_THAT(refusalToTrain(graph), HasSubstr("computed 'onnx::Mul_1'"));
  const ir::Job job = ir::parseJob("model = { file = 'm', frozen = ['onnx::Mul_1'] }", "job.toml");
  EXPECT_EQ(refusalToTrain(graph, &job), "");
}

TEST(LossyExport, AWeightThatFoldingUntiedIsRefused) {
  const auto scoring = [](const std::string &values) {
    return "(int64[N] ids) => (float y) <float[2,2] weight = {1, 2, 3, 4}, float[2,2] "
           "onnx__MatMul_1 = {" +
           values + "}> { rows = Gather(weight, ids) y = MatMul(rows, onnx__MatMul_1) }";
  };
  EXPECT_THAT(refusalToTrain(scoring("1, 3, 2, 4")), HasSubstr("untied"));
  EXPECT_EQ(refusalToTrain(scoring("1, 3, 2, 5")), "");
}

TEST(LossyExport, AMeanOverTheBatchSizeAtExportIsRefused) {
  const auto with = [](const std::string &nodes) {
    return refusalToTrain("(float[4,4] x) => (float y) { n = Constant<value_float = 4.0>() "
                          "all = Constant<value_float = 16.0>() "
                          "share = Constant<value_float = 0.25>() " +
                          nodes + " }");
  };
  for (const char *nodes : {"s = ReduceSum(x) y = Div(s, n)", "s = ReduceSum(x) y = Div(s, all)",
                            "s = ReduceSum(x) y = Mul(share, s)", "d = Div(x, n) y = ReduceSum(d)"})
    EXPECT_THAT(with(nodes), HasSubstr("a mean over a batch of 4")) << nodes;
  for (const char *nodes : {"m = ReduceMean(x) y = Div(m, n)", "d = Div(x, n) y = ReduceMean(d)",
                            "m = ReduceMean<axes = [1]>(x) y = ReduceSum(m)",
                            "d = Div(x, n) s = Softmax(d) y = ReduceSum(s)"})
    EXPECT_EQ(with(nodes), "") << nodes;
}

TEST(LossyExport, OfTheZooOnlyThoseThatLostABatchNormOrAnExponentAreRefused) {
  const std::string folder = externalPath("zoo");
  if (folder.empty())
    GTEST_SKIP() << "needs $SHARDC_TEST_DATA/zoo";
  std::set<std::string> refused;
  for (const auto &entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().extension() != ".onnx")
      continue;
    const TempDir dir;
    const std::string job =
        ZooCase{.model = entry.path().stem().stem()}.writeJob(dir, entry.path());
    try {
      tools::loadPlan(job, {});
    } catch (const Error &) {
      refused.insert(entry.path().stem());
    }
  }
  EXPECT_THAT(refused, ElementsAre("dcn_v2.dynamo", "two_tower.dynamo"));
}

} // namespace
} // namespace shardc::test

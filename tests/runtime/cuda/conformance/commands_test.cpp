// The driver's calls, which the commands make.
#include "tests/support/harness/predictions.h"
#include "tests/support/harness/reference.h"
#include "tests/support/testing.h"

namespace shardc::test {
namespace {

const tools::DeviceOptions kOnGpu{.kind = ir::DeviceKind::Cuda};

/// Gives the result as JSON.
std::string trainOnGpu(const std::string &reference, tools::TrainOptions options) {
  options.device.kind = kOnGpu.kind;
  return toJson(tools::train(referenceFile(reference), options).value());
}

TEST(Commands, AResumedRunEndsWithTheSameBits) {
  for (const char *name : {"deepfm", "batch_norm"}) {
    const TempDir dir;
    const std::string whole = dir.path("whole"), parts = dir.path("parts");
    trainOnGpu(name, {.checkpoints = {.out = whole}});
    const std::string half = trainOnGpu(name, {.steps = 5, .checkpoints = {.out = parts}});
    EXPECT_EQ(numberAt(parseJson(half), "steps"), 5);
    const std::string result = trainOnGpu(name, {.checkpoints = {.out = parts, .resume = true}});
    expectReference(name, weightsIn(parts), result);
    EXPECT_TRUE(weightsIn(parts) == weightsIn(whole)) << name;
  }
}

TEST(Commands, ARunThatBeganOnAGpuResumesOnTheCpu) {
  const TempDir dir;
  const std::string out = dir.path("run");
  trainOnGpu("deepfm", {.steps = 5, .checkpoints = {.out = out}});
  const std::string result = toJson(
      tools::train(referenceFile("deepfm"), {.checkpoints = {.out = out, .resume = true}}).value());
  expectReference("deepfm", weightsIn(out), result);
}

TEST(Commands, PredictAndEvalAnswerAsOnTheCpu) {
  const TempDir dir;
  const std::string job = referenceFile("deepfm");
  const llvm::json::Value trained =
      parseJson(trainOnGpu("deepfm", {.checkpoints = {.out = dir.path("run")}}));
  tools::ScoringOptions options{.from = dir.path("run"),
                                .inputs = {referenceFile("deepfm", "test.csv")}};
  const std::vector<double> expected = predictedNumbers(job, options);
  EXPECT_EQ(expected.size(), numberAt(trained, "test.examples"));
  options.device = kOnGpu;
  EXPECT_THAT(predictedNumbers(job, options),
              testing::Pointwise(testing::DoubleNear(1e-4), expected));
  EXPECT_NEAR(tools::evaluate(job, options).loss, numberAt(trained, "test.loss"), 1e-4);
}

TEST(Commands, Tf32TrainsNearlyAsPyTorch) {
  EXPECT_NEAR(numberAt(parseJson(trainOnGpu("deepfm", {.device = {.tf32 = true}})), "test.loss"),
              numberAt(parseJson(readText(referenceFile("deepfm", "expected.json"))), "test.loss"),
              1e-2);
}

TEST(Commands, CensusReachesItsAucFromThePublishersFiles) {
  const std::string adult = externalPath("public/data/adult");
  if (adult.empty())
    GTEST_SKIP() << "UCI Adult is not under $SHARDC_TEST_DATA";
  const std::string printed =
      trainOnGpu("census", {.train = {adult + "/adult.data"}, .test = {adult + "/adult.test"}});
  std::fputs(printed.c_str(), stdout);
  const llvm::json::Value result = parseJson(printed);
  EXPECT_EQ(numberAt(result, "test.examples"), 16'281);
  EXPECT_GE(numberAt(result, "test.auc"), 0.905);
  EXPECT_GE(numberAt(result, "test.accuracy"), 0.845);
}

} // namespace
} // namespace shardc::test

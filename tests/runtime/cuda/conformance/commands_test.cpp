// The commands themselves, in this process.
#include "tests/support/harness/reference.h"
#include "tests/support/testing.h"
#include "tools/cli/commands.h"

#include <llvm/ADT/StringExtras.h>

namespace shardc::test {
namespace {

const tools::DeviceFlags kOnGpu{.kind = "cuda"};

template <typename Flags>
std::string printedBy(void (*command)(const Flags &), const Flags &flags) {
  testing::internal::CaptureStdout();
  EXPECT_NO_THROW(command(flags));
  return testing::internal::GetCapturedStdout();
}

tools::RunFlags runOnGpu(const std::string &reference, const std::string &out) {
  tools::RunFlags flags;
  flags.file = referenceFile(reference);
  flags.out = out;
  flags.json = true;
  flags.device = kOnGpu;
  return flags;
}

TEST(Commands, AResumedRunEndsWithTheSameBits) {
  for (const char *name : {"deepfm", "batch_norm"}) {
    const TempDir dir;
    printedBy(tools::runCommand, runOnGpu(name, dir.path("whole")));
    tools::RunFlags flags = runOnGpu(name, dir.path("parts"));
    flags.steps = 5;
    EXPECT_EQ(numberAt(parseJson(printedBy(tools::runCommand, flags)), "steps"), 5);
    flags.steps.reset();
    flags.resume = true;
    const std::string result = printedBy(tools::runCommand, flags);
    expectReference(name, weightsIn(flags.out), result);
    EXPECT_TRUE(weightsIn(flags.out) == weightsIn(dir.path("whole"))) << name;
  }
}

/// The last cell of each line but the header.
std::vector<double> predictionsIn(llvm::StringRef csv) {
  std::vector<double> predictions;
  for (const llvm::StringRef line : llvm::split(csv.trim().split('\n').second, '\n'))
    predictions.push_back(std::stod(line.substr(line.rfind(',') + 1).str()));
  return predictions;
}

TEST(Commands, PredictAndEvalAnswerAsOnTheCpu) {
  const TempDir dir;
  const llvm::json::Value trained =
      parseJson(printedBy(tools::runCommand, runOnGpu("deepfm", dir.path("run"))));
  tools::InferenceFlags flags;
  flags.file = referenceFile("deepfm");
  flags.from = dir.path("run");
  flags.inputs = {referenceFile("deepfm", "test.csv")};
  const std::vector<double> expected = predictionsIn(printedBy(tools::predictCommand, flags));
  EXPECT_EQ(expected.size(), numberAt(trained, "test.examples"));
  flags.device = kOnGpu;
  EXPECT_THAT(predictionsIn(printedBy(tools::predictCommand, flags)),
              testing::Pointwise(testing::DoubleNear(1e-4), expected));
  flags.json = true;
  EXPECT_NEAR(numberAt(parseJson(printedBy(tools::evalCommand, flags)), "loss"),
              numberAt(trained, "test.loss"), 1e-4);
}

TEST(Commands, Tf32TrainsNearlyAsPyTorch) {
  tools::RunFlags flags = runOnGpu("deepfm", "");
  flags.device.tf32 = true;
  EXPECT_NEAR(numberAt(parseJson(printedBy(tools::runCommand, flags)), "test.loss"),
              numberAt(parseJson(readText(referenceFile("deepfm", "expected.json"))), "test.loss"),
              1e-2);
}

TEST(Commands, CensusReachesItsAucFromThePublishersFiles) {
  const std::string adult = externalPath("public/data/adult");
  if (adult.empty())
    GTEST_SKIP() << "UCI Adult is not under $SHARDC_TEST_DATA";
  tools::RunFlags flags = runOnGpu("census", "");
  flags.train = {adult + "/adult.data"};
  flags.test = {adult + "/adult.test"};
  const std::string printed = printedBy(tools::runCommand, flags);
  std::fputs(printed.c_str(), stdout);
  const llvm::json::Value result = parseJson(printed);
  EXPECT_EQ(numberAt(result, "test.examples"), 16'281);
  EXPECT_GE(numberAt(result, "test.auc"), 0.905);
  EXPECT_GE(numberAt(result, "test.accuracy"), 0.845);
}

} // namespace
} // namespace shardc::test

// The same answer and the same bits, with real processes.
#include "runtime/simd/matmul.h"
#include "tests/support/command/command.h"
#include "tests/support/harness/reference.h"

#include <filesystem>
#include <random>

namespace shardc::test {
namespace {

class Guarantee : public testing::TestWithParam<std::string> {
protected:
  /// Runs, exports and checks against PyTorch. Gives the exported file's bytes.
  static std::string trainAndCheck(const Words &arguments) {
    const TempDir dir;
    const std::string result =
        outputOf(Words{"run", "--json", "--out", dir.path("run")} + arguments);
    outputOf({"export", dir.path("run"), "-o", dir.path("w.safetensors")});
    expectReference(GetParam(), readWeights(dir.path("w.safetensors")), result);
    return readText(dir.path("w.safetensors"));
  }

  const std::string job = referenceFile(GetParam());
};

TEST_P(Guarantee, AnyNumberOfTrainersGetsPyTorchsAnswerFromTheJobAndFromAPlan) {
  trainAndCheck({job});
  for (const int trainers : {1, 3, 7}) {
    SCOPED_TRACE(trainers);
    const TempDir dir;
    outputOf(Words{"transpile", job, "-o", dir.path("plan")} + onCluster(trainers, 2));
    EXPECT_EQ(trainAndCheck(Words{job} + onCluster(trainers, 2)),
              trainAndCheck({dir.path("plan")}));
  }
}

TEST_P(Guarantee, RerunsLayoutsServerCountsAndTransportsGiveTheSameBits) {
  const std::string first = trainAndCheck(Words{job} + onCluster(3, 1));
  for (const char *layout : {"merged", "split-dense"})
    for (const int servers : {1, 2, 5})
      EXPECT_EQ(trainAndCheck(Words{job, "--layout", layout} + onCluster(3, servers)), first)
          << layout << " on " << servers;
  EXPECT_EQ(trainAndCheck(Words{job, "--transport", "tcp"} + onCluster(3, 2)), first);
}

TEST_P(Guarantee, Bf16IsNearF32AndHasTheSameBitsOnAnyServers) {
  const Words bf16{"--precision", "bf16"};
  if (runtime::simd::multipliers().size() == 1) {
    EXPECT_THAT(refusalOf(Words{"run", job} + bf16), HasSubstr("lacks the instructions"));
    return;
  }
  const auto weightsAfter = [&](const Words &flags) {
    const TempDir dir;
    outputOf(Words{"run", job, "--steps", "3", "--out", dir.path("run")} + flags);
    return weightsIn(dir.path("run"));
  };
  const Weights first = weightsAfter(bf16 + onCluster(3, 1));
  EXPECT_EQ(weightsAfter(bf16 + onCluster(3, 2) + Words{"--layout", "split-dense"}), first);
  EXPECT_THAT(largestDifference(first, weightsAfter(onCluster(3, 1))),
              testing::AllOf(testing::Gt(0), testing::Lt(0.02)));
}

INSTANTIATE_TEST_SUITE_P(References, Guarantee, testing::Values("deepfm", "two_tower"),
                         [](const auto &info) { return info.param; });

void expectCensusQuality(const Words &arguments, double examples) {
  for (const Words &cluster : {Words{}, onCluster(3, 2), onCluster(3, 2) + Words{"--mode", "async"},
                               onCluster(3, 2) + Words{"--mode", "geo", "--geo-steps", "4"}}) {
    const llvm::json::Value result =
        parseJson(outputOf(Words{"run", "--json"} + arguments + cluster));
    EXPECT_EQ(numberAt(result, "test.examples"), examples);
    EXPECT_GE(numberAt(result, "test.auc"), 0.905);
    EXPECT_GE(numberAt(result, "test.accuracy"), 0.845);
  }
}

TEST(Census, ReachesItsAucFromThePublishersFiles) {
  const std::string train = externalPath("public/data/adult/adult.data");
  if (train.empty())
    GTEST_SKIP() << "UCI Adult is not under $SHARDC_TEST_DATA";
  expectCensusQuality({referenceFile("census"), "--train", train, "--test",
                       externalPath("public/data/adult/adult.test")},
                      16'281);
}

/// Rows with the quirks of UCI Adult, whose label follows from a category and a large number.
std::string censusLikeRows(int count, const char *labelEnding) {
  std::mt19937 random(count);
  std::string text;
  for (int row = 0; row < count; ++row) {
    const auto school = random() % 4, gain = random() % 20'000;
    text += fmt::format("{}, ?, 1, school-{}, 9, Single, Sales, Other, Other, Female, {}, 0, 40, "
                        "Peru, {}{}\n",
                        20 + random() % 50, school, gain,
                        gain + 5000 * school > 20'000 ? ">50K" : "<=50K", labelEnding);
  }
  return text + "\n";
}

TEST(Census, LearnsFromFilesWithTheSameQuirks) {
  const TempDir dir;
  expectCensusQuality({referenceFile("census"), "--train", dir.write("a", censusLikeRows(5000, "")),
                       "--test",
                       dir.write("b", "|1x3 Cross validator\n" + censusLikeRows(900, "."))},
                      900);
}

} // namespace
} // namespace shardc::test

#include "tests/support/command/command.h"
#include "tests/support/harness/predictions.h"
#include "tests/support/harness/threaded_cluster.h"
#include "tests/support/harness/two_towers.h"

#include <cmath>

namespace shardc::test {
namespace {

TEST(Negatives, EveryClusterLandsOnTheWeightsOfOneProcess) {
  for (const char *by : {"by = 'uniform'", "by = 'frequency'\npower = 0.75"}) {
    const TempDir dir;
    const std::string job = TwoTowers{.data = "test = 'train.csv'", .negatives = by}.write(dir);
    const Outcome local = train(job);
    for (const ir::Cluster &cluster :
         {syncCluster(3, 2), hybridCluster(2, 1), shardedCluster(3), allreduceCluster(7)}) {
      const Outcome outcome = train(job, cluster);
      EXPECT_LT(largestDifference(outcome.weights, local.weights), 1e-5) << testNameOf(cluster);
      EXPECT_NEAR(outcome.result.test->loss, local.result.test->loss, 1e-5) << testNameOf(cluster);
    }
  }
}

TEST(Negatives, AResumedRunAndAnyInputWorkersDrawTheSame) {
  const TempDir dir;
  const Words run{"run", TwoTowers().write(dir), "--out"};
  outputOf(run + Words{dir.path("whole"), "--input-workers", "0"});
  outputOf(run + Words{dir.path("cut"), "--steps", "8", "--input-workers", "3"});
  outputOf(run + Words{dir.path("cut"), "--resume"});
  EXPECT_EQ(weightsIn(dir.path("cut")), weightsIn(dir.path("whole")));
}

/// Checks each draw against the probabilities, and their counts to within four deviations.
void expectDrawsFollow(const std::string &keys, const std::function<double(int)> &weightOf) {
  constexpr int kRows = 3000, kItems = 8, kEach = TwoTowers::kNegatives;
  const TempDir dir;
  const std::string job = TwoTowers{.negatives = keys}.write(dir);
  trainIn({.out = dir.path("run")}, job);
  std::string rows = "item\n";
  for (int row = 0; row < kRows; ++row)
    rows += "4\n";
  const std::vector<double> numbers =
      predictedNumbers(job, {.from = dir.path("run"),
                             .inputs = {dir.write("rows.csv", rows)},
                             .outputs = {"logq", "other", "other_logq", "other_price"}});
  ASSERT_EQ(numbers.size(), kRows * (1 + 3 * kEach));
  double total = 0;
  for (int item = 0; item < kItems; ++item)
    total += weightOf(item);
  std::array<int, kItems> counts{};
  for (size_t row = 0; row < numbers.size(); row += 1 + 3 * kEach) {
    ASSERT_NEAR(numbers[row], std::log(weightOf(4) / total), 1e-6);
    for (size_t at = row + 1; at <= row + kEach; ++at) {
      const int item = static_cast<int>(numbers[at]);
      ++counts.at(item);
      ASSERT_NEAR(numbers[at + kEach], std::log(weightOf(item) / total), 1e-6);
      // The training rows' prices have the mean 40 and the variance 300.
      ASSERT_NEAR(numbers[at + kEach + kEach], (10 * item - 40) / std::sqrt(300), 1e-5);
    }
  }
  for (int item = 0; item < kItems; ++item) {
    const double expected = kRows * kEach * weightOf(item) / total;
    EXPECT_NEAR(counts[item], expected, 4 * std::sqrt(expected)) << item;
  }
}

TEST(Negatives, DrawsHaveTheStatedProbabilitiesAndTheirCandidatesColumns) {
  expectDrawsFollow("", [](int) { return 1; });
  expectDrawsFollow("by = 'frequency'", [](int item) { return (item + 1) % 8; });
  expectDrawsFollow("by = 'frequency'\npower = 0.5",
                    [](int item) { return std::sqrt((item + 1) % 8); });
}

TEST(Negatives, AJobThatCannotSampleIsRefused) {
  const TempDir dir;
  const Words run{"run", TwoTowers().write(dir), "--set"};
  EXPECT_THAT(refusalOf(run + Words{"retrieval.negatives.count=4"}),
              HasSubstr("sampling gives 'other' 4 values for each example"));
  EXPECT_THAT(refusalOf(run + Words{"data.inputs.other.negatives_of='itme'"}),
              HasSubstr("did you mean 'item'"));
  EXPECT_THAT(refusalOf(run + Words{"data.inputs.other.hash=true"}),
              HasSubstr("does nothing beside 'negatives_of'"));
  dir.write("few.csv", "item,price\n0,0\n1,10\n");
  EXPECT_THAT(refusalOf(run + Words{"retrieval.items='few.csv'"}),
              AllOf(HasSubstr("train.csv:5"), HasSubstr("'2', which names an unknown candidate")));
}

TEST(Towers, EachIsScoredAndExportedAlone) {
  const TempDir dir;
  const std::string job = TwoTowers().write(dir), run = dir.path("run");
  const Weights weights = trainIn({.out = run}, job).weights;
  EXPECT_THAT(
      predictedNumbers(
          job, {.from = run, .inputs = {dir.write("u.csv", "user\n5\n")}, .outputs = {"u"}}),
      ElementsAre(weights.at("users")[10], weights.at("users")[11]));

  outputOf({"export", run, "-o", dir.path("u.safetensors"), "--outputs", "u"});
  EXPECT_EQ(readWeights(dir.path("u.safetensors")), (Weights{{"users", weights.at("users")}}));
  outputOf({"export", run, "-o", dir.path("v.onnx"), "--outputs", "v"});
  EXPECT_THAT(outputOf({"inspect", dir.path("v.onnx")}),
              AllOf(HasSubstr("price"), Not(HasSubstr("user")), Not(HasSubstr("other"))));
  EXPECT_THAT(readText(dir.path("v.features.json")), Not(HasSubstr("user")));

  EXPECT_THAT(refusalOf({"export", run, "-o", dir.path("all.onnx")}), HasSubstr("--outputs"));
  EXPECT_THAT(refusalOf({"export", run, "-o", dir.path("x.onnx"), "--outputs", "los"}),
              HasSubstr("did you mean 'loss'"));
}

} // namespace
} // namespace shardc::test

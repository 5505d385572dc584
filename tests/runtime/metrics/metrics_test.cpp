// Expected values with many digits are scikit-learn's.
#include "runtime/metrics/metric_watch.h"
#include "runtime/metrics/metrics.h"
#include "tests/support/testing.h"

#include <cmath>

namespace shardc::test {
namespace {

using namespace runtime;
using ir::Scoring;
using testing::DoubleNear;
using testing::Optional;

TestResult scored(const Head &head, llvm::ArrayRef<float> predictions, llvm::ArrayRef<float> labels,
                  llvm::ArrayRef<float> weights = {}) {
  Metrics metrics(head);
  metrics.totals.examples = std::ssize(labels) / head.tasks;
  metrics.add(predictions, labels, weights);
  return metrics.result();
}

Head binary(Scoring scoring, int64_t tasks = 1) {
  return {.scoring = scoring, .isBinary = true, .tasks = tasks};
}

auto isAbout(double value) { return Optional(DoubleNear(value, 1e-9)); }

TEST(Metrics, ATieCountsAsHalfAPair) {
  const TestResult result = scored(binary(Scoring::Logit), {-2, -0.0F, 0, 3}, {0, 1, 0, 1});
  EXPECT_EQ(result.auc, 3.5 / 4);
  EXPECT_EQ(result.accuracy, 0.75);
  EXPECT_EQ(result.rmse, std::nullopt);
  EXPECT_TRUE(result.columns.empty());
}

TEST(Metrics, OneClassAloneHasNoAuc) {
  const TestResult result = scored(binary(Scoring::Probability), {0.4, 0.6}, {1, 1});
  EXPECT_EQ(result.auc, std::nullopt);
  EXPECT_EQ(result.accuracy, 0.5);
}

TEST(Metrics, TwoClassesAreRankedByTheirLogitsDifference) {
  const TestResult result = scored(binary(Scoring::Classes), {9, 8, 0, 1}, {0, 1});
  EXPECT_EQ(result.auc, 1.0);
  EXPECT_EQ(result.accuracy, 1.0);
}

TEST(Metrics, EachExampleCountsByItsWeight) {
  const std::vector<float> scores{-2, -1, 1, 1, 3, 0.5}, labels{0, 1, 0, 1, 1, 0},
      weights{1, 2.5, 0.5, 3, 0, 4};
  const TestResult result = scored(binary(Scoring::Logit), scores, labels, weights);
  EXPECT_THAT(result.auc, isAbout(0.6033057851239668));
  EXPECT_THAT(result.accuracy, isAbout(0.36363636363636365));
  EXPECT_THAT(scored({.scoring = Scoring::Regression}, scores, labels, weights).rmse,
              isAbout(1.1870513506545997));
  EXPECT_EQ(scored({.scoring = Scoring::Classes}, {0, 0, 1, 0, 0, 1}, {2, 0}, {3, 1}).accuracy,
            0.75);
}

TEST(Metrics, ExamplesWithNoWeightGiveNoValue) {
  const TestResult result = scored(binary(Scoring::Logit), {-1, 1}, {0, 1}, {0, 0});
  EXPECT_EQ(result.auc, std::nullopt);
  EXPECT_EQ(result.accuracy, std::nullopt);
}

TEST(Metrics, EachBinaryColumnHasItsOwnAndAJobCanWatchThem) {
  const Head head = binary(Scoring::Logit, 3);
  const TestResult result =
      scored(head, {-2, -2, 0, -1, -1, 0, 1, 1, 0, 1, 1, 0, 3, 3, 0, 0.5, 0.5, 0},
             {0, 0, 0, 1, 1, 0, 0, 1, 0, 1, 0, 0, 1, 0, 0, 0, 1, 0});
  ASSERT_EQ(result.columns.size(), 3);
  EXPECT_THAT(result.columns[0].auc, isAbout(0.7222222222222222));
  EXPECT_NEAR(result.columns[0].loss, 0.6815629015585816, 1e-9);
  EXPECT_NEAR(result.columns[1].loss, 1.0982295682252488, 1e-9);
  EXPECT_EQ(result.columns[2].auc, std::nullopt);
  EXPECT_THAT(result.auc, isAbout((0.7222222222222222 + 0.38888888888888895) / 2));

  EXPECT_NEAR(MetricName("columns.1.auc", "", head).valueIn(result), 0.38888888888888895, 1e-9);
  EXPECT_THAT(errorOf([&] { MetricName("columns.2.auc", "", head).valueIn(result); }),
              HasSubstr("all on one side of 0.5"));
  EXPECT_THAT(errorOf([&] { MetricName("columns.3.auc", "", head); }),
              HasSubstr("'columns.0.auc'"));
}

TEST(Metrics, TwoProbabilitiesAreCalibratedAsTheyAre) {
  Head head = binary(Scoring::Classes);
  head.isDistribution = true;
  const TestResult result = scored(head, {0.75, 0.25, 0.5, 0.5}, {0, 1});
  EXPECT_THAT(result.calibration, isAbout(0.75));
  EXPECT_THAT(result.normalizedEntropy, isAbout(std::log(0.75 * 0.5) / std::log(0.5 * 0.5)));
}

TEST(MetricWatch, CalibrationIsBestNearOne) {
  const Goal goal = MetricName("calibration", "", binary(Scoring::Logit)).goal();
  MetricWatch watch;
  for (const auto &[step, value] : {std::pair(1, 0.7), {2, 1.2}, {3, 1.4}, {4, 0.5}})
    watch.add(step, value, goal, /*margin=*/0);
  EXPECT_EQ(watch.bestStep, 2);
  EXPECT_EQ(watch.misses, 2);
  EXPECT_EQ(MetricName("normalized_entropy", "", binary(Scoring::Logit)).goal(), Goal::Lowest);
  EXPECT_EQ(MetricName("recall@5", "", {}, {5}).goal(), Goal::Highest);
}

TEST(RankedScores, CrowdedScoresAmongManyOthersKeepTheirOrderHoweverTheyAreDealt) {
  // Each positive lies one bit above a negative, and far below these are many more negatives.
  constexpr int kPairs = 1000, kOthers = 100'000;
  std::array<RankedScores, 3> parts;
  RankedScores positives, negatives;
  float score = 0.5F;
  for (int index = 0; index < kPairs; ++index) {
    parts[index % 3].add(
        RankedScores::Entry{.score = score = std::nextafter(score, 1.0F), .weight = 1});
    positives.add(RankedScores::Entry{.score = score = std::nextafter(score, 1.0F), .weight = 1});
  }
  for (int index = 0; index < kOthers; ++index)
    parts[index % 3].add(
        RankedScores::Entry{.score = -std::pow(1.0005F, static_cast<float>(index)), .weight = 1});
  for (RankedScores &part : parts)
    negatives.add(part.sorted());
  EXPECT_EQ(areaUnderCurve(positives, negatives),
            (kOthers + (kPairs + 1) / 2.0) / (kOthers + kPairs));
}

TEST(RankedScores, EqualScoresShareAnEntry) {
  RankedScores scores;
  for (int index = 0; index < 50'000; ++index)
    scores.add(RankedScores::Entry{.score = static_cast<float>(index % 10), .weight = 1});
  ASSERT_EQ(scores.sorted().size(), 10);
  EXPECT_EQ(scores.sorted().back().weight, 5000);
}

} // namespace
} // namespace shardc::test

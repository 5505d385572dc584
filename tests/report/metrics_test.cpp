#include "runtime/report/metrics.h"
#include "tests/support/testing.h"

#include <cmath>
#include <random>

namespace shardc::test {
namespace {

using namespace runtime;
using ir::Scoring;

TEST(Metrics, ATieCountsAsHalfAPair) {
  Metrics metrics;
  metrics.add(Scoring::Logit, {-2, -0.0F, 0, 3}, {0, 1, 0, 1});
  EXPECT_EQ(metrics.result().auc, 3.5 / 4);
  EXPECT_EQ(metrics.result().accuracy, 0.75);
  EXPECT_EQ(metrics.result().rmse, std::nullopt);
}

TEST(Metrics, OneClassAloneHasNoAuc) {
  Metrics metrics;
  metrics.add(Scoring::Probability, {0.4, 0.6}, {1, 1});
  EXPECT_EQ(metrics.result().auc, std::nullopt);
  EXPECT_EQ(metrics.result().accuracy, 0.5);
}

TEST(Metrics, TwoClassesAreRankedByTheirLogitsDifference) {
  Metrics metrics;
  metrics.add(Scoring::Classes, {9, 8, 0, 1}, {0, 1});
  EXPECT_EQ(metrics.result().auc, 1.0);
  EXPECT_EQ(metrics.result().accuracy, 1.0);
}

TEST(ScoreHistogram, StaysBoundedAndCloseHoweverTheScoresAreDealt) {
  std::mt19937 random(1);
  ScoreHistogram whole;
  std::array<ScoreHistogram, 3> parts;
  for (int index = 0; index < 400'000; ++index) {
    const bool isPositive = index % 2 == 0;
    const float score = std::normal_distribution<float>(isPositive ? 1 : 0, 1)(random);
    whole.add(score, isPositive);
    parts[index % 3].add(score, isPositive);
  }
  ScoreHistogram merged;
  for (const ScoreHistogram &part : parts) {
    const std::vector<int64_t> numbers = part.toNumbers();
    merged.merge(ScoreHistogram::fromNumbers(numbers.data(), numbers.size()));
  }
  EXPECT_EQ(merged.auc(), whole.auc());
  // For two unit normals that lie 1 apart.
  EXPECT_NEAR(whole.auc().value_or(0), (1 + std::erf(0.5)) / 2, 2e-3);
  EXPECT_LE(whole.toNumbers().size(), 1 + 3 * (2 * ScoreHistogram::kMostBins));
}

} // namespace
} // namespace shardc::test

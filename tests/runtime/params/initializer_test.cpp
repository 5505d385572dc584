#include "runtime/params/initializer.h"
#include "tests/support/testing.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace shardc::test {
namespace {

using testing::FloatEq;

constexpr int64_t kRows = 5000, kWidth = 11, kCount = kRows * kWidth;

const ir::Recipe kUniform{.kind = "uniform", .settings = {{"low", 0}, {"high", 1}}};
const ir::Recipe kNormal{.kind = "normal", .settings = {{"std", 1}}};
const ir::Recipe kTruncated{.kind = "truncated_normal", .settings = {{"mean", 3}, {"std", 0.5}}};

runtime::Initializer initializerOf(const ir::Recipe &recipe, const char *name = "w",
                                   uint64_t seed = 7) {
  return {{.name = name, .shape = {kRows, kWidth}, .initializer = recipe}, seed};
}

std::vector<float> drawAll(const runtime::Initializer &initializer) {
  std::vector<float> values(kCount);
  initializer.drawElements(0, kCount, values.data());
  return values;
}

double normalShareBelow(double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; }

/// Kolmogorov and Smirnov's test, which a true sample fails once in a thousand.
void expectDistribution(const ir::Recipe &recipe, double (*shareBelow)(double)) {
  std::vector<float> values = drawAll(initializerOf(recipe));
  std::ranges::sort(values);
  double distance = 0;
  for (int64_t rank = 0; rank < kCount; ++rank)
    distance = std::max(
        distance, std::abs(shareBelow(values[rank]) - (static_cast<double>(rank) + 0.5) / kCount));
  EXPECT_LT(distance, 1.95 / std::sqrt(kCount)) << recipe.kind;
}

TEST(Initializer, DrawsFromItsDistribution) {
  expectDistribution({.kind = "uniform", .settings = {{"low", -1}, {"high", 3}}},
                     [](double x) { return (x + 1) / 4; });
  expectDistribution({.kind = "normal", .settings = {{"mean", -2}, {"std", 3}}},
                     [](double x) { return normalShareBelow((x + 2) / 3); });
  expectDistribution(kTruncated, [](double x) {
    const double tail = normalShareBelow(-2);
    return (normalShareBelow((x - 3) / 0.5) - tail) / (1 - 2 * tail);
  });
  const auto [least, most] = std::ranges::minmax(drawAll(initializerOf(kTruncated)));
  EXPECT_GE(least, 2);
  EXPECT_LE(most, 4);
  EXPECT_EQ(drawAll(initializerOf({.kind = "constant", .settings = {{"value", -4}}})),
            std::vector<float>(kCount, -4));
}

TEST(Initializer, HasNoCorrelationBetweenColumnsRowsNamesOrSeeds) {
  const std::vector<float> values = drawAll(initializerOf(kNormal));
  const auto correlation = [&](const std::vector<float> &others, int64_t shift) {
    double sum = 0;
    for (int64_t index = 0; index < kCount; ++index)
      sum += values[index] * others[(index + shift) % kCount];
    return std::abs(sum / kCount);
  };
  const double fourDeviations = 4 / std::sqrt(kCount);
  for (const int64_t shift : {int64_t{1}, int64_t{8}, kWidth})
    EXPECT_LT(correlation(values, shift), fourDeviations) << shift;
  EXPECT_LT(correlation(drawAll(initializerOf(kNormal, "v")), 0), fourDeviations);
  EXPECT_LT(correlation(drawAll(initializerOf(kNormal, "w", 8)), 0), fourDeviations);
}

TEST(Initializer, GivesAnySliceTheValuesOfTheWhole) {
  for (const ir::Recipe &recipe : {kUniform, kNormal, kTruncated}) {
    const runtime::Initializer initializer = initializerOf(recipe);
    std::vector<float> byRow(kCount), inPieces(kCount);
    for (int64_t row = 0; row < kRows; ++row)
      initializer.drawRow(row, &byRow[row * kWidth]);
    constexpr int64_t kPiece = 5;
    for (int64_t first = 0; first < kCount; first += kPiece)
      initializer.drawElements(first, kPiece, &inPieces[first]);
    EXPECT_TRUE(byRow == drawAll(initializer) && byRow == inPieces) << recipe.kind;
  }
}

// From NumPy's Philox, by the rule in docs/reference/formats.md.
TEST(Initializer, FollowsTheDocumentedRule) {
  std::array<float, kWidth> row{};
  initializerOf(kUniform).drawRow(3, row.data());
  EXPECT_THAT((std::array{row[0], row[1], row[7], row[8]}),
              ElementsAre(FloatEq(0.125789637), FloatEq(0.745878725), FloatEq(0.562015432),
                          FloatEq(0.281672938)));
  initializerOf(kNormal).drawRow(3, row.data());
  EXPECT_THAT((std::array{row[0], row[1]}),
              ElementsAre(FloatEq(-0.0527221024), FloatEq(-2.0355611)));
}

} // namespace
} // namespace shardc::test

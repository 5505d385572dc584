#include "runtime/simd/copy.h"
#include "runtime/simd/digits.h"
#include "runtime/simd/dropout.h"
#include "runtime/simd/elementwise.h"
#include "runtime/simd/rows.h"
#include "runtime/simd/rowwise.h"
#include "runtime/simd/update.h"
#include "tests/runtime/kernels/simd_fixture.h"

#include <cmath>
#include <numbers>

namespace shardc::test {
namespace {

using namespace runtime::simd;
namespace formula = runtime::formula;
using formula::elementwiseIndex, formula::optimizerIndex;

TEST_P(Simd, FunctionsMatchTheStandardLibraryOverTheWholeRange) {
  const std::vector<std::pair<int32_t, double (*)(double)>> functions{
      {elementwiseIndex<formula::Neg>(), [](double x) { return -x; }},
      {elementwiseIndex<formula::Exp>(), [](double x) { return std::exp(x); }},
      {elementwiseIndex<formula::Log>(), [](double x) { return std::log(x); }},
      {elementwiseIndex<formula::Sqrt>(), [](double x) { return std::sqrt(x); }},
      {elementwiseIndex<formula::Abs>(), [](double x) { return std::abs(x); }},
      {elementwiseIndex<formula::Floor>(), [](double x) { return std::floor(x); }},
      {elementwiseIndex<formula::Relu>(), [](double x) { return x < 0 ? 0 : x; }},
      {elementwiseIndex<formula::Sigmoid>(), [](double x) { return 1 / (1 + std::exp(-x)); }},
      {elementwiseIndex<formula::Sin>(), [](double x) { return std::sin(x); }},
      {elementwiseIndex<formula::Cos>(), [](double x) { return std::cos(x); }},
      {elementwiseIndex<formula::Erf>(), [](double x) { return std::erf(x); }},
      {elementwiseIndex<formula::Tanh>(), [](double x) { return std::tanh(x); }}};
  std::vector<float> x = source.randomValues(101, -20, 20);
  x.insert(x.end(), {0, 1e-40F, 1e-20F, 88.5F, 89, 200, -87, -200, 3e38F, -3e38F, kInfinity,
                     -kInfinity, kNan});
  std::vector<float> y(x.size());
  for (const auto &[function, exact] : functions) {
    map(function, x.data(), y.data(), std::ssize(x), {});
    for (size_t index = 0; index < x.size(); ++index) {
      const auto expected = static_cast<float>(exact(x[index]));
      const float tolerance = std::isfinite(expected) ? 1e-6F * std::abs(expected) + 1e-37F : 0;
      EXPECT_THAT(y[index], testing::NanSensitiveFloatNear(expected, tolerance))
          << "function " << function << " of " << x[index];
    }
  }
}

TEST_P(Simd, DropoutDrawsWhatRandom123Draws) {
  const std::vector<int64_t> keys{0, 1, -1, int64_t{1} << 40, 77};
  for (const uint64_t threshold : {uint64_t{1} << 29, uint64_t{7} << 29})
    for (const int64_t width : {0, 1, 8, 21, 300, 1024, 2061}) {
      const runtime::DropoutDraws draws{
          .seed = ~uint64_t{5}, .nameHash = 0xFEDCBA9876543210, .threshold = threshold, .scale = 3};
      std::vector<float> x = source.randomValues(std::ssize(keys) * width, -1, 1), expected = x;
      for (int64_t row = 0; row < std::ssize(keys); ++row)
        for (int64_t block = 0; block * runtime::DropoutDraws::kBlockSize < width; ++block)
          draws.apply(keys[row], block, width, &x[row * width], &expected[row * width]);
      dropOut(draws, keys, width, x.data(), x.data());
      EXPECT_EQ(x, expected) << width;
    }
}

TEST_P(Simd, MinAndMaxKeepANanAndLessIsStrict) {
  const std::vector<float> a{1, 2, 3, kNan, 5}, b{2, 2, 2, 2, kNan};
  const auto combined = [&](int32_t function) {
    std::vector<float> out(a.size());
    combine(function, {.data = a.data()}, {.data = b.data()}, out.data(), 1, std::ssize(out));
    return out;
  };
  EXPECT_THAT(combined(elementwiseIndex<formula::Min>()),
              ElementsAre(1, 2, 2, testing::IsNan(), testing::IsNan()));
  EXPECT_THAT(combined(elementwiseIndex<formula::Max>()),
              ElementsAre(2, 2, 3, testing::IsNan(), testing::IsNan()));
  EXPECT_THAT(combined(elementwiseIndex<formula::Less>()), ElementsAre(1, 0, 0, 0, 0));
}

TEST_P(Simd, AnUpdateGivesTheSameBitsHoweverItIsSliced) {
  constexpr int64_t kWeights = 1003;
  const std::vector<float> gradients = source.randomValues(kWeights, -1, 1);
  const std::vector<float> start = source.randomValues(3 * kWeights, 0.1, 1);
  const formula::UpdateStep step{.learningRate = 0.1,
                                 .gradientScale = 0.7,
                                 .weightDecay = 0.3,
                                 .epsilon = 1e-8,
                                 .momentum = 0.8,
                                 .beta1 = 0.9,
                                 .oneMinusBeta1 = 0.1,
                                 .beta2 = 0.99,
                                 .oneMinusBeta2 = 0.01,
                                 .rootCorrection = 1.3,
                                 .l1 = 0.2,
                                 .l2 = 0.4};
  forEach(formula::OptimizerFormulas(), [&]<typename Formula>(Formula) {
    if (Formula::kIsRowwise)
      return;
    const auto updated = [&](int64_t sliceSize) {
      std::vector<float> shard = start;
      for (int64_t first = 0; first < kWeights; first += sliceSize)
        updateRows(optimizerIndex<Formula>(), step,
                   {.weights = &shard[first],
                    .width = std::min(sliceSize, kWeights - first),
                    .stateStride = kWeights},
                   {0}, &gradients[first]);
      return shard;
    };
    EXPECT_NE(updated(kWeights), start);
    for (const int64_t sliceSize : {1, 5, 16, 335})
      EXPECT_EQ(updated(sliceSize), updated(kWeights)) << Formula::kOp;
  });
}

TEST_P(Simd, RowsOfEveryWidthMoveWholeAndTouchNothingElse) {
  const std::vector<int64_t> indices{2, 0, 2};
  for (int64_t width = 1; width <= 33; ++width) {
    const int64_t stride = width + 1;
    const std::vector<float> start = source.randomValues(3 * stride, -1, 1);
    std::vector<float> matrix = start, list(3 * width);
    const Rows rows{.data = matrix.data(), .width = width, .stride = stride};
    gatherRows(rows, indices, list.data());
    scatterAddRows(list.data(), indices, rows);
    for (int64_t index = 0; index < 3 * stride; ++index) {
      const std::array<float, 3> times{2, 1, 3};
      EXPECT_FLOAT_EQ(matrix[index],
                      start[index] * (index % stride < width ? times[index / stride] : 1));
    }
    scatterRows(list.data(), indices, rows);
    EXPECT_EQ(matrix, start);
  }
}

TEST_P(Simd, AddingToTwoRangesOfRowsInTurnEqualsAddingToAll) {
  constexpr int64_t kRows = 37;
  std::vector<int64_t> indices(5000);
  for (int64_t index = 0; index < std::ssize(indices); ++index)
    indices[index] = index * index % kRows;
  for (const int64_t width : {1, 10, 16, 70}) {
    const std::vector<float> list = source.randomValues(std::ssize(indices) * width, -1, 1);
    std::vector<float> whole(kRows * width), parts = whole;
    scatterAddRows(list.data(), indices, {.data = whole.data(), .width = width});
    scatterAddRowsIn(0, 11, list.data(), indices, {.data = parts.data(), .width = width});
    EXPECT_NE(parts, whole);
    scatterAddRowsIn(11, kRows, list.data(), indices, {.data = parts.data(), .width = width});
    EXPECT_EQ(parts, whole);
  }
}

TEST_P(Simd, SumsCoverEveryElementAtAwkwardSizes) {
  for (const int64_t count : {0, 1, 33, 2049})
    for (const int64_t inner : {1, 13}) {
      std::vector<float> x(2 * count * inner), sums(2 * inner, kNan), expected(2 * inner);
      for (int64_t index = 0; index < std::ssize(x); ++index) {
        x[index] = static_cast<float>(index % 7);
        expected[index / (count * inner) * inner + index % inner] += x[index];
      }
      sumMiddle(x.data(), sums.data(), 2, count, inner);
      EXPECT_EQ(sums, expected);
    }
}

TEST_P(Simd, FindsAnIndexOutsideTheTableAtAnyPosition) {
  constexpr int64_t kLeast = std::numeric_limits<int64_t>::min();
  std::vector<int64_t> indices{0, 4, 1, 2, 3, 4, 0, 1, 2, 3, 4};
  EXPECT_TRUE(areAllRows(indices, 5));
  EXPECT_FALSE(areAllRows(indices, 0));
  for (int64_t &index : indices)
    for (const int64_t outside : {int64_t{-1}, int64_t{5}, kLeast, -(kLeast + 1)}) {
      const int64_t inside = std::exchange(index, outside);
      EXPECT_FALSE(areAllRows(indices, 5)) << outside;
      index = inside;
    }
}

TEST_P(Simd, JoinsDigitsAndNoticesAnyOtherByte) {
  const std::vector<uint64_t> digits{0x0807060504030201, 0x0909090909090909, 0, 0x0700000000000000,
                                     0x0000000000000001};
  std::vector<uint64_t> words = digits;
  EXPECT_TRUE(joinDigits(words.data(), std::ssize(words)));
  EXPECT_THAT(words, ElementsAre(12'345'678, 99'999'999, 0, 7, 10'000'000));
  for (size_t byte = 0; byte < digits.size() * sizeof(uint64_t); ++byte)
    for (const uint8_t stray : {10, 0x7F, 0x80, 0xFF}) {
      words = digits;
      reinterpret_cast<uint8_t *>(words.data())[byte] = stray;
      EXPECT_FALSE(joinDigits(words.data(), std::ssize(words))) << byte;
    }
}

TEST_P(Simd, GeluAndItsSlopeMatchTheirDefinitions) {
  const std::vector<float> x = source.randomValues(101, -8, 8), twos(x.size(), 2);
  std::vector<float> y(x.size()), slopes(x.size());
  map<formula::Gelu>(x.data(), y.data(), std::ssize(x));
  combine<formula::GeluGrad>({.data = twos.data()}, {.data = x.data()}, slopes.data(), 1,
                             std::ssize(x));
  const auto gelu = [](double at) { return at * std::erfc(-at / std::numbers::sqrt2) / 2; };
  for (size_t index = 0; index < x.size(); ++index) {
    const double at = x[index];
    EXPECT_NEAR(y[index], gelu(at), 1e-6);
    EXPECT_NEAR(slopes[index], (gelu(at + 1e-5) - gelu(at - 1e-5)) / 1e-5, 2e-6);
  }
}

TEST_P(Simd, TransposesAtEverySizeOfTheirSquares) {
  for (const int64_t rows : {1, 3, 4, 9, 16, 35})
    for (const int64_t columns : {1, 5, 8, 17, 32}) {
      const std::vector<float> from = source.randomValues(2 * rows * columns, -1, 1);
      std::vector<float> to(from.size()), expected = to;
      for (int64_t index = 0; index < std::ssize(to); ++index)
        expected[index] = from[index - index % (rows * columns) + index % columns * rows +
                               index / columns % rows];
      copy(from.data(), {rows * columns, 1, rows}, to.data(), {rows * columns, columns, 1},
           {2, rows, columns});
      EXPECT_EQ(to, expected) << rows << " x " << columns;
    }
}

TEST_P(Simd, RowsAreNormalizedInPlaceAtEveryWidth) {
  constexpr int64_t kRows = 11;
  for (const int64_t width : {1, 7, 16, 50, 2100}) {
    const std::vector<float> x = source.randomValues(kRows * width, 95, 105);
    const auto mapped = [&](RowOp op) {
      std::vector<float> y = x;
      mapRows(op, {.x = y.data(), .out = y.data(), .rows = kRows, .width = width, .epsilon = 0.5});
      return y;
    };
    const std::vector<float> shares = mapped(RowOp::Softmax), logs = mapped(RowOp::LogSoftmax),
                             norms = mapped(RowOp::LayerNorm);
    for (int64_t first = 0; first < std::ssize(x); first += width) {
      double powers = 0, mean = 0, squares = 0;
      for (const double value : llvm::ArrayRef(x).slice(first, width)) {
        powers += std::exp(value);
        mean += value / static_cast<double>(width);
        squares += value * value / static_cast<double>(width);
      }
      for (int64_t at = first; at < first + width; ++at) {
        EXPECT_NEAR(shares[at] * powers / std::exp(double{x[at]}), 1, 1e-5);
        EXPECT_NEAR(logs[at], x[at] - std::log(powers), 1e-5);
        EXPECT_NEAR(norms[at], (x[at] - mean) / std::sqrt(squares - mean * mean + 0.5), 1e-4);
      }
    }
  }
}

TEST_P(Simd, AConfidentRowKeepsItsLossAndANanSpreads) {
  std::vector<float> x{0, -30, -kInfinity, 1, kNan, 2};
  mapRows(RowOp::LogSoftmax, {.x = x.data(), .out = x.data(), .rows = 2, .width = 3});
  EXPECT_THAT(x, ElementsAre(testing::FloatEq(-std::exp(-30.0F)), -30, -kInfinity, testing::IsNan(),
                             testing::IsNan(), testing::IsNan()));
}

INSTANTIATE_TEST_SUITE_P(Targets, Simd, testing::ValuesIn(hwy::SupportedAndGeneratedTargets()),
                         [](const auto &info) { return hwy::TargetName(info.param); });

} // namespace
} // namespace shardc::test

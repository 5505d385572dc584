#include "runtime/simd/digits.h"
#include "runtime/simd/elementwise.h"
#include "runtime/simd/matmul.h"
#include "runtime/simd/rows.h"
#include "runtime/simd/update.h"
#include "tests/support/harness/model_builder.h"
#include "tests/support/testing.h"

#include <hwy/targets.h>

#include <cmath>
#include <limits>

namespace shardc::test {
namespace {

using namespace runtime::simd;
namespace formula = runtime::formula;
using formula::elementwiseIndex, formula::optimizerIndex;

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

/// Runs on each instruction set that this processor has.
class Simd : public testing::TestWithParam<int64_t> {
protected:
  void SetUp() override { hwy::SetSupportedTargetsForTest(GetParam()); }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }

  ModelBuilder source;
};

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
    for (const int64_t sliceSize : {1, 5, 335})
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

/// Small whole numbers, whose products and sums are exact in any order.
std::vector<float> wholeNumbers(ModelBuilder &source, int64_t count) {
  std::vector<float> values = source.randomValues(count, -4, 4);
  for (float &value : values)
    value = std::round(value);
  return values;
}

void expectExactMatmul(ModelBuilder &source, MatmulShape shape, bool flipA, bool flipB,
                       bool hasEpilogue) {
  const auto [rows, columns, depth] = shape;
  const std::vector<float> left = wholeNumbers(source, rows * depth),
                           right = wholeNumbers(source, depth * columns);
  const Matrix a{.data = left.data(), .stride = flipA ? rows : depth, .transposed = flipA};
  const Matrix b{.data = right.data(), .stride = flipB ? depth : columns, .transposed = flipB};
  const int64_t stride = columns + 1; // The last column must stay as it is.
  const std::vector<float> bias = wholeNumbers(source, columns),
                           gates = wholeNumbers(source, rows * stride);
  std::vector<float> out(rows * stride, kInfinity), expected = out;
  for (int64_t row = 0; row < rows; ++row)
    for (int64_t column = 0; column < columns; ++column) {
      float sum = 0;
      for (int64_t index = 0; index < depth; ++index)
        sum += left[flipA ? index * rows + row : row * depth + index] *
               right[flipB ? column * depth + index : index * columns + column];
      const float activated = std::max(sum + bias[column], 0.0F);
      const int64_t at = row * stride + column;
      const float gated = gates[at] > 0 ? activated : 0;
      expected[at] = hasEpilogue ? gated : sum;
    }
  multiply(a, b,
           {.data = out.data(),
            .stride = stride,
            .bias = hasEpilogue ? bias.data() : nullptr,
            .hasRelu = hasEpilogue,
            .gates = hasEpilogue ? gates.data() : nullptr},
           shape);
  EXPECT_EQ(out, expected) << fmt::format("{} x {} x {}, flips {} {}", rows, columns, depth, flipA,
                                          flipB);
}

TEST_P(Simd, MatmulsAreExactAtEveryEdgeOfTheirBlocks) {
  std::vector<MatmulShape> shapes{
      {1, 1, 1},    {2, 2, 0},    {3, 1, 0},   {9, 1, 35},  {1, 19, 7},   {1030, 1, 3},
      {1, 1030, 3}, {5, 1, 600},  {8, 48, 16}, {17, 49, 5}, {35, 33, 9},  {7, 250, 6},
      {9, 17, 513}, {3, 5, 1025}, {0, 4, 4},   {4, 0, 4},   {16, 100, 1}, {1, 20, 1030}};
  // A side of 1 has loops of its own, and a stride of 1 whichever way it lies.
  for (const int64_t rows : {1, 3})
    for (const int64_t columns : {1, 3})
      for (const int64_t depth : {1, 4})
        shapes.push_back({rows, columns, depth});
  for (const MatmulShape &shape : shapes)
    for (const bool flipA : {false, true})
      for (const bool flipB : {false, true})
        for (const bool hasEpilogue : {false, true})
          expectExactMatmul(source, shape, flipA, flipB, hasEpilogue);
}

TEST_P(Simd, ARowOfAMatmulHasTheSameBitsAloneAsAmongOthers) {
  constexpr int64_t kRows = 11, kDepth = 530;
  for (const int64_t columns : {1, 53}) {
    const std::vector<float> left = source.randomValues(kRows * kDepth, -1, 1),
                             right = source.randomValues(kDepth * columns, -1, 1);
    const Matrix a{.data = left.data(), .stride = kDepth};
    const Matrix b{.data = right.data(), .stride = columns};
    std::vector<float> together(kRows * columns), alone = together;
    multiply(a, b, {.data = together.data(), .stride = columns}, {kRows, columns, kDepth});
    for (int64_t row = 0; row < kRows; ++row)
      multiply(a.from(row, 0), b, {.data = &alone[row * columns], .stride = columns},
               {1, columns, kDepth});
    EXPECT_EQ(together, alone);
  }
}

INSTANTIATE_TEST_SUITE_P(Targets, Simd, testing::ValuesIn(hwy::SupportedAndGeneratedTargets()),
                         [](const auto &info) { return hwy::TargetName(info.param); });

} // namespace
} // namespace shardc::test

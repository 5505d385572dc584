#include "runtime/kernels/cpu/cpu_device.h"
#include "runtime/simd/matmul.h"
#include "tests/runtime/kernels/simd_fixture.h"

#include <cmath>

namespace shardc::test {
namespace {

using namespace runtime::simd;

/// Small whole numbers, whose products and sums are exact in any order, in bf16 too.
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
  Matrix b{.data = right.data(), .stride = flipB ? depth : columns, .transposed = flipB};
  const int64_t stride = columns + 1; // The last column must stay as it is.
  const std::vector<float> bias = wholeNumbers(source, columns),
                           gates = wholeNumbers(source, rows * stride);
  std::vector<float> expected(rows * stride, kInfinity);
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
  for (const Multiplier multiplier : multipliers())
    for (const bool isPacked : {false, true}) {
      std::vector<float> packed(packedFloats(depth, columns), kNan),
          out(expected.size(), kInfinity);
      if (isPacked)
        pack(b, depth, columns, multiplier, packed.data());
      b.packed = isPacked ? packed.data() : nullptr;
      multiply(a, b,
               {.data = out.data(),
                .stride = stride,
                .bias = hasEpilogue ? bias.data() : nullptr,
                .hasRelu = hasEpilogue,
                .gates = hasEpilogue ? gates.data() : nullptr},
               shape, multiplier);
      EXPECT_EQ(out, expected) << fmt::format("{} x {} x {}, flips {} {}, multiplier {}", rows,
                                              columns, depth, flipA, flipB,
                                              static_cast<int>(multiplier));
    }
}

TEST_P(Simd, MatmulsAreExactAtEveryEdgeOfTheirBlocks) {
  std::vector<MatmulShape> shapes{{1, 1, 1},    {2, 2, 0},     {3, 1, 0},     {9, 1, 35},
                                  {1, 19, 7},   {1030, 1, 3},  {1, 1030, 3},  {5, 1, 600},
                                  {8, 48, 16},  {17, 49, 5},   {35, 33, 9},   {7, 250, 6},
                                  {9, 17, 513}, {3, 5, 1025},  {0, 4, 4},     {4, 0, 4},
                                  {16, 100, 1}, {1, 20, 1030}, {9, 241, 530}, {70, 3, 500}};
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
    for (const Multiplier multiplier : multipliers()) {
      multiply(a, b, {.data = together.data(), .stride = columns}, {kRows, columns, kDepth},
               multiplier);
      for (int64_t row = 0; row < kRows; ++row)
        multiply(a.from(row, 0), b, {.data = &alone[row * columns], .stride = columns},
                 {1, columns, kDepth}, multiplier);
      EXPECT_EQ(together, alone);
    }
  }
}

TEST_P(Simd, AnAccumulatedSumHasTheSameBitsHoweverItsDepthIsCut) {
  constexpr int64_t kRows = 19, kDepth = 600;
  for (const int64_t columns : {1, 21}) {
    const std::vector<float> left = source.randomValues(kDepth * kRows, -1, 1),
                             right = source.randomValues(kDepth * columns, -1, 1);
    const Matrix a{.data = left.data(), .stride = kRows, .transposed = true};
    const Matrix b{.data = right.data(), .stride = columns};
    const auto summed = [&](int64_t step, Multiplier multiplier) {
      std::vector<float> sums(kRows * columns);
      for (int64_t first = 0; first < kDepth; first += step)
        multiply(a.from(0, first), b.from(first, 0),
                 {.data = sums.data(), .stride = columns, .accumulates = true},
                 {kRows, columns, step}, multiplier);
      return sums;
    };
    EXPECT_EQ(summed(3, Multiplier::F32), summed(kDepth, Multiplier::F32));
    for (const Multiplier multiplier : multipliers())
      EXPECT_THAT(summed(75, multiplier),
                  testing::Pointwise(testing::FloatNear(1e-4), summed(kDepth, multiplier)));
  }
}

TEST_P(Simd, Bf16RoundsTheOperandsToNearestButNotTheSums) {
  // bf16 has 8 significant bits, so these are 256, 260 and 2^-10 there.
  const std::vector<float> left{256.75F, 259.5F, 0x1p-10F}, ones(6, 1);
  for (const Multiplier multiplier : multipliers()) {
    std::vector<float> sums(2);
    multiply({.data = left.data(), .stride = 3}, {.data = ones.data(), .stride = 2},
             {.data = sums.data(), .stride = 2}, {1, 2, 3}, multiplier);
    const float expected = multiplier == Multiplier::F32 ? left[0] + left[1] : 256 + 260;
    EXPECT_THAT(sums, testing::Each(expected + 0x1p-10F));
  }
}

TEST_P(Simd, Bf16IsRefusedWhereTheProcessorLacksIt) {
  const auto open = [] { return runtime::makeCpuDevice(1, runtime::Precision::Bf16); };
  if (multipliers().size() > 1)
    EXPECT_NE(open(), nullptr);
  else
    EXPECT_THAT(open, testing::ThrowsMessage<Error>(HasSubstr("lacks the instructions")));
}

} // namespace
} // namespace shardc::test

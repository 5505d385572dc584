// Small whole numbers multiply exactly in any order, so these results have no tolerance.
#include "tests/runtime/cuda/conformance/matmuls.h"
#include "tests/support/testing.h"

namespace shardc::test {
namespace {

using runtime::cuda::MatmulShape;

void expectExact(const MatmulShape &shape, bool hasBias) {
  const HostProduct product = HostProduct::ofWholeNumbers(shape, hasBias);
  EXPECT_TRUE(product.onGpu() == product.byLoops())
      << shape.batches << " of [" << shape.rows << "," << shape.depth << "] by " << shape.columns
      << ", flips " << shape.flipA << shape.flipB;
}

TEST(Products, WideOnesAreExactInEveryLayout) {
  for (const int32_t flipA : {0, 1})
    for (const int32_t flipB : {0, 1})
      expectExact({.rows = 70, .columns = 400, .depth = 273, .flipA = flipA, .flipB = flipB},
                  flipA == 0);
  expectExact({.rows = 3, .columns = 2049, .depth = 1024}, true);
  expectExact({.rows = 5, .columns = 7, .depth = 65536, .flipA = 1}, false);
}

TEST(Products, ABatchMayBeLongerThanAGrid) {
  expectExact({.batches = 65536, .rows = 2, .columns = 2, .depth = 4, .flipB = 1}, false);
  expectExact({.batches = 3 * 32768 + 1, .rows = 1, .columns = 3, .depth = 2}, false);
}

TEST(Products, WhereTheBiasLiesChangesNoBit) {
  HostProduct product = HostProduct::ofWholeNumbers({.rows = 64, .columns = 64, .depth = 96}, true);
  for (float &value : product.a)
    value /= 7;
  const std::vector<float> first = product.onGpu();
  for (const int64_t offset : {4, 8, 32}) {
    product.biasOffset = offset;
    EXPECT_TRUE(product.onGpu() == first) << offset;
  }
}

TEST(Products, OnlyTf32MayRoundTheOperands) {
  constexpr int64_t kSide = 64;
  constexpr float kFinerThanTf32 = 1 + 0x1p-12F;
  HostProduct product{.shape = {.rows = kSide, .columns = kSide, .depth = kSide},
                      .a = std::vector(kSide * kSide, kFinerThanTf32),
                      .b = std::vector(kSide * kSide, 1.0F)};
  EXPECT_THAT(product.onGpu(), testing::Each(kSide * kFinerThanTf32));
  product.tf32 = true;
  EXPECT_THAT(product.onGpu(), testing::Each(testing::AnyOf(kSide, kSide * kFinerThanTf32)));
}

} // namespace
} // namespace shardc::test

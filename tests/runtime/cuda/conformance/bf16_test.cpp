#include "tests/runtime/cuda/conformance/gpus.h"
#include "tests/support/harness/model_builder.h"
#include "tests/support/harness/program_runner.h"
#include "tests/support/testing.h"

#include <cmath>
#include <random>

namespace shardc::test {
namespace {

/// bf16 keeps 8 significant bits, and a tie goes to the even number.
double roundedToBf16(float value) {
  int exponent = 0;
  const double fraction = std::frexp(value, &exponent);
  return std::ldexp(std::nearbyint(std::ldexp(fraction, 8)), exponent - 8);
}

TEST(Bf16OnAGpu, RoundsTheOperandsAndSumsInF32) {
  // No side is a multiple of the 8 elements that rows are padded to.
  constexpr int64_t kBatch = 3, kRows = 5, kDepth = 523, kColumns = 7;
  std::minstd_rand random(1);
  std::vector<float> a(kBatch * kRows * kDepth), b(kBatch * kDepth * kColumns);
  for (std::vector<float> *values : {&a, &b})
    std::ranges::generate(*values,
                          [&] { return std::uniform_real_distribution(-1.0F, 1.0F)(random); });
  const TrainersOn backEnd(
      [](int) { return runtime::makeCudaDevice({.precision = runtime::Precision::Bf16}); });
  for (const int64_t flip : {0, 1}) {
    ModelBuilder m;
    const auto input = [&](const char *name, int64_t rows, int64_t columns) {
      return m->addInput(name, ir::Type::f32({ir::Dim::batch(), flip != 0 ? columns : rows,
                                              flip != 0 ? rows : columns}));
    };
    const ir::Values operands{input("a", kRows, kDepth), input("b", kDepth, kColumns)};
    ProgramRunner runner(
        m.finish(m->add("matmul", operands, {{"transpose_a", flip}, {"transpose_b", flip}})));
    runner.run({a.data(), b.data()}, kBatch);
    const std::vector<float> out = runner.output();
    for (int64_t index = 0; index < kBatch * kRows * kColumns; ++index) {
      const int64_t example = index / kColumns / kRows, row = index / kColumns % kRows,
                    column = index % kColumns;
      double sum = 0;
      for (int64_t k = 0; k < kDepth; ++k)
        sum += roundedToBf16(
                   a[example * kRows * kDepth + (flip != 0 ? k * kRows + row : row * kDepth + k)]) *
               roundedToBf16(b[example * kDepth * kColumns +
                               (flip != 0 ? column * kDepth + k : k * kColumns + column)]);
      // Unrounded operands would be off by about 0.02.
      ASSERT_NEAR(out.at(index), sum, 2e-4) << index;
    }
  }
}

} // namespace
} // namespace shardc::test

#include "ir/core/op_def.h"
#include "passes/pipeline.h"
#include "runtime/kernels/comm/comm_kernels.h"
#include "runtime/kernels/cpu/cpu_kernels.h"
#include "tests/support/harness/model_builder.h"
#include "tests/support/harness/program_runner.h"
#include "tests/support/testing.h"

#include <cmath>

namespace shardc::test {
namespace {

using namespace ir;

TEST(Executor, HasAKernelForEveryOp) {
  constexpr auto kOnlyForGpus =
      std::to_array<OpName>({"download", "fuse_producers", "gather_rows", "sum_rows",
                             "table_gradient", "upload", "upload_keys"});
  for (const OpDef &def : allOps())
    EXPECT_EQ(
        runtime::commKernels().count(def.name) + runtime::collectiveKernels().count(def.name) +
            runtime::exchangeKernels().count(def.name) + runtime::cpu::allKernels().count(def.name),
        1 - std::ranges::count(kOnlyForGpus, def.name))
        << def.name.text();
}

TEST(Executor, TakesBatchesLargerThanThePlanExpected) {
  ModelBuilder m;
  const ValueId x = m->addInput("x", Type::f32({Dim::batch()}));
  ProgramRunner runner(m.finish(m->add("add", {m->add("neg", {x}), m->add("mul", {x, x})})));
  for (const int64_t rows : {1, 5000, 0, 3}) {
    const std::vector<float> threes(rows, 3);
    runner.run({threes.data()}, rows);
    EXPECT_EQ(runner.output(), std::vector<float>(rows, 6));
  }
}

TEST(Executor, HashedIdsAreUnsignedAndWrapToTheTable) {
  ModelBuilder m;
  const ValueId table = m.integers({7}, {0, 10, 20, 30, 40, 50, 60});
  const ValueId ids = m->addInput("ids", Type::i64({Dim::batch()}));
  ProgramRunner runner(m.finish(m->add("lookup", {table, ids}, {{"ids", "hashed"}})));
  const std::vector<int64_t> hashes{3, 12, -1}; // 2^64 - 1 is 1 more than a multiple of 7.
  runner.run({hashes.data()}, 3);
  EXPECT_THAT(runner.output<int64_t>(), ElementsAre(30, 50, 10));
}

float clipScaleOf(const std::vector<float> &values, double most) {
  ModelBuilder m;
  const ValueId x = m->addInput("x", Type::f32({Dim::batch()}));
  ProgramRunner runner(
      m.finish(m->add("clip_scale", {m->add("sum_squares", {x})}, {{"max", most}})));
  runner.run({values.data()}, std::ssize(values));
  return runner.output().at(0);
}

TEST(Clip, NormIsExactFromSubnormalsToValuesWhoseSquaresOverflow) {
  EXPECT_EQ(clipScaleOf({3, -4}, 1), 0.2F);
  EXPECT_EQ(clipScaleOf({3, -4}, 6), 1);
  EXPECT_EQ(clipScaleOf({}, 1), 1);
  EXPECT_EQ(clipScaleOf({0x3p100F, 0x4p100F}, 0x1p100), 0.2F);
  EXPECT_EQ(clipScaleOf({0x3p-149F, 0x4p-149F}, 0x1p-149), 0.2F);
  EXPECT_TRUE(std::isnan(clipScaleOf({1, std::nanf("")}, 1)));
}

} // namespace
} // namespace shardc::test

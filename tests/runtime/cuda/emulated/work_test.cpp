// Speed cannot be measured here, but the work that decides it can be counted.
#include "tests/runtime/cuda/conformance/gpus.h"
#include "tests/runtime/cuda/conformance/op_cases.h"
#include "tests/runtime/cuda/conformance/ranks.h"
#include "tests/runtime/cuda/emulation/machine.h"
#include "tests/support/harness/model_builder.h"
#include "tests/support/harness/small_jobs.h"
#include "tools/driver/devices.h"

namespace shardc::test {
namespace {

using emulated::Counts;

Counts countsOf(const std::function<void()> &work) {
  emulated::counts() = {};
  work();
  return emulated::counts();
}

/// A table, a hidden layer and an output. The number of distinct ids changes from step to step.
std::string writeClickJob(const TempDir &dir, int steps) {
  SmallJob job{.model = R"(
parameter items : f32[50,4] init uniform {high = 1, low = -1}
parameter w : f32[4,8] init uniform {high = 1, low = -1}
parameter b : f32[8] init uniform {high = 1, low = -1}
parameter v : f32[8,1] init uniform {high = 1, low = -1}
program @model.forward(%id: i64[B,2]) {
  %items = read {parameter = items} : f32[50,4]
  %e = lookup %items, %id : f32[B,2,4]
  %x = reduce_sum %e {axes = [1]} : f32[B,4]
  %w = read {parameter = w} : f32[4,8]
  %h = matmul %x, %w : f32[B,8]
  %b = read {parameter = b} : f32[8]
  %s = add %h, %b : f32[B,8]
  %r = relu %s : f32[B,8]
  %v = read {parameter = v} : f32[8,1]
  %y = matmul %r, %v : f32[B,1]
  return %y
})",
               .rows = "a,b,label\n",
               .loss = "kind = 'bce_with_logits'",
               .optimizer = "rule = 'adam'\n[optimizer.tables]\nrule = 'adagrad'",
               .inputs = "id = { columns = ['a', 'b'] }",
               .train = "batch = 8"};
  for (int row = 0; row < 8 * steps; ++row)
    job.rows += fmt::format("{},{},{}\n", row % 24 * (row % 24) % 50, row % 24 / 3, row % 2);
  return job.write(dir);
}

TEST(Work, AWarmStepNeverLeavesTheGpuIdleNotEvenToReportTheLoss) {
  constexpr int kSteps = 20;
  const TempDir dir;
  const Counts warm = countsOf([&] { trainOnBackEnd(writeClickJob(dir, 25)); });
  const Counts all = countsOf([&] { trainOnBackEnd(writeClickJob(dir, 25 + kSteps)); });
  EXPECT_EQ(all.uploads - warm.uploads, kSteps);
  EXPECT_EQ(all.graphLaunches - warm.graphLaunches, kSteps);
  EXPECT_EQ(all.directLaunches, warm.directLaunches);
  EXPECT_EQ(all.stalls, warm.stalls);
}

TEST(Work, ListsOfChangingLengthsStillReplayTheStepsGraph) {
  const TrainersOn backEnd(openBackEnd);
  const ir::Module module = opCase("pool_mean", 4);
  EXPECT_GT(countsOf([&] { observe(module, std::vector<int64_t>(30, 64)); }).graphLaunches, 15);
}

TEST(Work, ALargeMatmulTakesItsBiasAlong) {
  const TrainersOn backEnd(openBackEnd);
  ModelBuilder m;
  const ir::ValueId x = m->addInput("any", ir::Type::f32({ir::Dim::batch(), 100}));
  const ir::Module module =
      m.finish(m->add("add", {m->add("matmul", {x, m.parameter({100, 50})}), m.parameter({50})}));
  EXPECT_EQ(countsOf([&] { observe(module, {9}); }).productsWithBias, 1);
}

/// The kernels of one more step of an op case, with or without this op's result as an output.
int64_t kernelsOfAStep(const std::string &name, std::string_view returnedOp = "") {
  ir::Module module = opCase(name, 4);
  ir::Program &step = module.programs.front();
  for (const ir::Op &op : step.ops)
    if (op.name().text() == returnedOp)
      step.outputs.push_back({.name = "kept", .value = op.results.front()});
  const TrainersOn backEnd(openBackEnd);
  return countsOf([&] { observe(module, {9, 9}); }).kernelsRun -
         countsOf([&] { observe(module, {9}); }).kernelsRun;
}

TEST(Work, FusionSavesAKernelUnlessTheValueBetweenIsNeeded) {
  EXPECT_EQ(kernelsOfAStep("pool_mean") + 1, kernelsOfAStep("pool_mean", "lookup"));
  EXPECT_EQ(kernelsOfAStep("update_adagrad") + 2, kernelsOfAStep("update_adagrad", "lookup_grad"));
}

TEST(Work, ASumOutsideATilePicksItsOwnTerms) {
  ModelBuilder m;
  const ir::ValueId x = m->addInput("any", ir::Type::f32({ir::Dim::batch(), 40}));
  const ir::ValueId ids = m->addInput("below40", ir::Type::i64({ir::Dim::batch(), 3}));
  const ir::Module module =
      m.finish(m->add("reduce_sum", {m->add("pick", {x, ids})}, {{"axes", ir::Ints{1}}}));
  const Observed expected = observe(module, {9});
  const TrainersOn backEnd(openBackEnd);
  EXPECT_EQ(differenceBetween(expected, observe(module, {9})), "");
  EXPECT_EQ(countsOf([&] { observe(module, {9, 9}); }).kernelsRun -
                countsOf([&] { observe(module, {9}); }).kernelsRun,
            1);
}

TEST(Work, AQuickNcclCallCostsNoSleep) {
  const auto sum = [](const Rank &rank) {
    const runtime::Allocation value = rank.upload({1});
    const int64_t before = emulated::sleeps();
    rank.collective.wait(rank.collective.startAllReduce("bucket", value.get(), 1, ir::DType::F32));
    EXPECT_EQ(emulated::sleeps(), before);
  };
  EXPECT_THAT(onGpuRanks(1, sum), ElementsAre(""));
}

TEST(Work, Tf32AndBf16AreUsedOnlyWhenAskedFor) {
  using runtime::Precision;
  for (const auto &[tf32, precision] :
       {std::pair(false, Precision::F32), std::pair(true, Precision::F32),
        std::pair(false, Precision::Bf16)}) {
    const TrainersOn backEnd([&](int trainer) {
      return tools::openDevice({.kind = ir::DeviceKind::Cuda, .tf32 = tf32, .precision = precision},
                               ir::Role::Trainer, trainer, 1);
    });
    const Counts counts = countsOf([] { observe(opCase("matmul_too_large_for_a_tile", 1), {9}); });
    EXPECT_EQ(counts.productsInTf32 > 0, tf32);
    EXPECT_EQ(counts.productsInBf16 > 0, precision == Precision::Bf16);
  }
}

} // namespace
} // namespace shardc::test

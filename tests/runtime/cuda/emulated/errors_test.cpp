#include "tests/runtime/cuda/conformance/gpus.h"
#include "tests/runtime/cuda/conformance/ranks.h"
#include "tests/runtime/cuda/emulated/emulated_machine.h"
#include "tests/support/harness/small_jobs.h"
#include "tools/driver/devices.h"
#include "tools/driver/driver.h"

namespace shardc::test {
namespace {

using BadMachine = EmulatedMachine;

std::string errorOfOpening(const std::vector<int> &gpus = {}, int localRank = 0) {
  return errorOf([&] {
    tools::openDevice({.kind = ir::DeviceKind::Cuda, .numbers = gpus}, ir::Role::Trainer, localRank,
                      1);
  });
}

TEST_F(BadMachine, NoDriver) {
  machine.driverVersion = 0;
  EXPECT_THAT(errorOfOpening(), AllOf(HasSubstr("no NVIDIA driver"), HasSubstr("--device cpu")));
}

TEST_F(BadMachine, AnOldDriver) {
  machine.driverVersion = 11040;
  EXPECT_THAT(errorOfOpening(),
              AllOf(HasSubstr("supports CUDA 11.4"), HasSubstr("update the driver")));
}

TEST_F(BadMachine, NoGpu) {
  machine.gpus = 0;
  EXPECT_THAT(errorOfOpening(),
              AllOf(HasSubstr("shows no GPU"), HasSubstr("CUDA_VISIBLE_DEVICES")));
}

TEST_F(BadMachine, AnOldGpu) {
  machine.capability = 7;
  EXPECT_THAT(errorOfOpening(), HasSubstr("compute capability 7"));
}

TEST_F(BadMachine, ANumberPastTheLastGpu) {
  machine.gpus = 2;
  EXPECT_THAT(errorOfOpening({0, 5}, 1), AllOf(HasSubstr("needs GPU 5"), HasSubstr("from 0 to 1")));
  EXPECT_THAT(errorOfOpening({}, 2), HasSubstr("needs GPU 2, but this machine shows 2 GPUs"));
}

TEST_F(BadMachine, NoCublas) {
  machine.missingLibrary = "libcublas";
  EXPECT_THAT(errorOfOpening(),
              AllOf(HasSubstr("cannot load cuBLAS"), HasSubstr("LD_LIBRARY_PATH")));
}

TEST_F(BadMachine, NcclIsMissedOnlyByTheModesThatUseIt) {
  machine.missingLibrary = "libnccl";
  const TempDir dir;
  const std::string job = SmallJob().write(dir);
  EXPECT_EQ(trainOnBackEnd(job, syncCluster(2, 1)).result.steps, 1);
  EXPECT_THAT(errorOf([&] { trainOnBackEnd(job, allreduceOnGpus()); }),
              AllOf(HasSubstr("cannot load NCCL"), HasSubstr("libnccl.so.2")));
}

TEST_F(BadMachine, ATableThatDoesNotFitIsRefusedBeforeTheFirstStep) {
  machine.bytesOfAGpu = 34 << 20;
  const TempDir dir;
  SmallJob job = lookupJob("strict");
  job.train += "\n[tables.items]\nrows = 600_000\ninit = { kind = 'zeros' }";
  const int64_t kernelsBefore = emulated::counts().kernelsRun;
  EXPECT_THAT(
      errorOf([&] { trainOnBackEnd(job.write(dir)); }, Fault::Failure),
      AllOf(HasSubstr("'items'"), HasSubstr("too little memory"), HasSubstr("--mode hybrid")));
  EXPECT_EQ(emulated::counts().kernelsRun, kernelsBefore);
  EXPECT_EQ(trainOnBackEnd(job.write(dir), hybridOnGpus()).result.steps, 1);
}

TEST_F(BadMachine, AHashedTableThatOutgrowsTheGpuIsSavedWhole) {
  machine.bytesOfAGpu = 34 << 20;
  const TempDir dir;
  SmallJob job{.model = R"(
parameter items : f32[10,256] init constant {value = 0}
program @model.forward(%id: i64[B]) {
  %items = read {parameter = items} : f32[10,256]
  %e = lookup %items, %id : f32[B,256]
  %y = reduce_sum %e {axes = [1]} : f32[B]
  return %y
})",
               .rows = "id,label\n",
               .inputs = "id = { columns = ['id'] }",
               .train = "batch = 32\n[tables.items]\nkind = 'hashed'\n"
                        "init = { kind = 'normal', std = 0.01 }"};
  for (int row = 0; row < 4000; ++row)
    job.rows += fmt::format("{},{}\n", row * 7919, row % 3);
  const std::string file = job.write(dir);
  tools::TrainOptions options{.device = {.kind = ir::DeviceKind::Cuda},
                              .checkpoints = {.out = dir.path("gpu")}};
  EXPECT_THAT([&] { tools::train(file, options); },
              testing::ThrowsMessage<Error>(HasSubstr("too little memory")));

  const Weights saved = weightsIn(options.checkpoints.out);
  options.steps = std::ssize(idsOf(saved, "items")) / 32;
  EXPECT_GT(options.steps, 2);
  options.checkpoints.out = dir.path("cpu");
  options.device = {};
  tools::train(file, options);
  EXPECT_LE(largestDifference(saved, weightsIn(options.checkpoints.out)), 1e-4);
}

TEST_F(BadMachine, TwoRanksOnOneGpu) {
  machine.gpus = 1;
  EXPECT_THAT(onGpuRanks(2, [](const Rank &) {}), testing::Contains(HasSubstr("a GPU of its own")));
}

TEST_F(BadMachine, AnAsynchronousNcclErrorEndsEveryRank) {
  machine.callsBeforeLinksBreak = 1;
  const auto sumTwice = [](const Rank &rank) {
    const runtime::Allocation value = rank.upload({1});
    for (const char *edge : {"first", "second"})
      rank.collective.wait(rank.collective.startAllReduce(edge, value.get(), 1, ir::DType::F32));
    rank.download(value, 1);
  };
  EXPECT_THAT(onGpuRanks(2, sumTwice, runtime::Seconds(4)),
              testing::Each(HasSubstr("NCCL failed")));
}

} // namespace
} // namespace shardc::test

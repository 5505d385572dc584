// What the real libraries and launchers may do, and a healthy machine seldom does.
#include "runtime/kernels/cuda/support/queue.h"
#include "tests/runtime/cuda/conformance/gpus.h"
#include "tests/runtime/cuda/conformance/matmuls.h"
#include "tests/runtime/cuda/conformance/ranks.h"
#include "tests/runtime/cuda/emulated/emulated_machine.h"
#include "tests/support/harness/reference.h"
#include "tools/driver/devices.h"

#include <future>

namespace shardc::test {
namespace {

using Cublas = EmulatedMachine;
using Nccl = EmulatedMachine;
using Refusal = emulated::Machine::Refusal;

TEST_F(Cublas, ABiasThatItRefusesIsAddedAfterwards) {
  machine.refusal = Refusal::Epilogues;
  for (const int64_t columns : {5, 8}) {
    const auto product =
        HostProduct::ofWholeNumbers({.rows = 3, .columns = columns, .depth = 4}, true);
    EXPECT_EQ(product.onGpu(), product.byLoops());
  }
  const Outcome outcome = trainOnBackEnd(referenceFile("deepfm"));
  expectReference("deepfm", outcome.weights, toJson(outcome.result));
}

TEST_F(Cublas, AProductThatItRefusesIsNamed) {
  machine.refusal = Refusal::All;
  const auto product = HostProduct::ofWholeNumbers({.rows = 3, .columns = 5, .depth = 4}, true);
  EXPECT_THAT(errorOf([&] { product.onGpu(); }, Fault::Failure),
              HasSubstr("no way to multiply [3,4] by [4,5]"));
}

TEST_F(Nccl, ACallThatItRefusesLeavesNoGroupOpen) {
  machine.callsBeforeRefusal = 1;
  const auto gather = [](const Rank &rank) {
    rank.collective.allGather("rows", rank.upload({1}).get(), rank.upload({0, 0}).get(), {4, 4});
  };
  const auto sum = [](const Rank &rank) {
    rank.collective.startAllReduce("bucket", rank.upload(std::vector(8, 1.0F)).get(), 8,
                                   ir::DType::F32);
  };
  for (const auto work : {+gather, +sum}) {
    const int64_t before = emulated::counts().communicators;
    EXPECT_THAT(onGpuRanks(2, work), testing::Each(HasSubstr("NCCL failed")));
    EXPECT_EQ(emulated::counts().communicators, before);
  }
}

/// Trainer 0's error, if it starts an exchange that trainer 1 never joins, and then does `next`.
std::string errorBesideAStalledPeer(const std::function<void(const Rank &, void *value)> &next) {
  std::promise<void> hasGivenUp;
  const auto stall = [&](const Rank &rank) {
    if (rank.number == 1) {
      hasGivenUp.get_future().wait_for(std::chrono::minutes(2));
      return;
    }
    const std::shared_ptr<void> onExit(nullptr, [&](void *) { hasGivenUp.set_value(); });
    const runtime::Allocation value = rank.upload({1, 2});
    rank.collective.receive("edge", 1, value.get(), sizeof(float));
    next(rank, value.get());
  };
  return onGpuRanks(2, stall, runtime::Seconds(1)).front();
}

TEST_F(Nccl, AnAllocationOrALaunchThatBlocksHasTheDeadline) {
  machine.callsBlock = true;
  const auto allocate = [](const Rank &rank, void *) { rank.queue.allocate(4); };
  const auto launch = [](const Rank &rank, void *value) {
    rank.queue.copy(static_cast<float *>(value) + 1, value, sizeof(float));
    rank.collective.send("edge", 1, value, sizeof(float));
  };
  for (const auto next : {+allocate, +launch})
    EXPECT_THAT(errorBesideAStalledPeer(next), HasSubstr("waited for another trainer in 'edge'"));
}

TEST_F(Nccl, NothingIsReadFromTheGpuAfterAnExchangeWasCutOff) {
  const auto readTwice = [](const Rank &rank, void *value) {
    float read = 0;
    const auto download = [&] {
      rank.queue.startDownload(&read, value, sizeof read);
      rank.queue.finishDownloads();
    };
    EXPECT_THROW(download(), Error);
    download();
  };
  EXPECT_THAT(errorBesideAStalledPeer(readTwice), HasSubstr("unsound"));
}

// As under Slurm's --gpus-per-task=1.
TEST(Launchers, EachTrainerMaySeeOnlyItsOwnGpu) {
  const TrainersOn backEnd([](int trainer) {
    emulated::showOnly(trainer + 2);
    return tools::openDevice({.kind = ir::DeviceKind::Cuda}, ir::Role::Trainer, trainer, 1);
  });
  for (const ir::Cluster &cluster : {allreduceCluster(2), syncCluster(3, 1)}) {
    const Outcome outcome = train(referenceFile("deepfm"), cluster);
    expectReference("deepfm", outcome.weights, toJson(outcome.result));
  }
}

TEST(Staging, WaitingForTheGpuBeforeStagedValuesAreWrittenIsAnError) {
  runtime::cuda::Queue queue(false);
  const runtime::Allocation value = queue.allocate(sizeof(float));
  const auto download = [&](float *host) { queue.startDownload(host, value.get(), sizeof(float)); };
  EXPECT_THAT([&] { queue.stage<float>(1, download); },
              testing::ThrowsMessage<Error>(HasSubstr("before it has written")));
}

} // namespace
} // namespace shardc::test

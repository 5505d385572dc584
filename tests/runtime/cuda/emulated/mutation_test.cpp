// The emulation is worth something only if it notices the faults that a GPU would punish.
#include "tests/runtime/cuda/conformance/gpus.h"
#include "tests/runtime/cuda/conformance/op_cases.h"
#include "tests/runtime/cuda/emulated/emulated_machine.h"
#include "tests/support/harness/model_builder.h"
#include "tests/support/harness/reference.h"

#include <cstdio>

namespace shardc::test {
namespace {

using runtime::Allocation;
using Mutation = EmulatedMachine;

/// In the order that a Queue makes them.
constexpr int kCompute = 0, kUpload = 1, kDownload = 2, kCommunication = 3;

/// Ends the process with "caught" unless it trains as the CPU does. Wrong indices may crash it.
[[noreturn]] void exitWithVerdictOn(const ir::Cluster &cluster, const Outcome &expected) {
  try {
    const Outcome outcome = trainOnBackEnd(referenceFile("deepfm"), cluster);
    if (largestDifference(outcome.weights, expected.weights) < 1e-4 &&
        std::abs(*outcome.result.trainLoss - *expected.result.trainLoss) < 1e-4)
      std::_Exit(0);
  } catch (const Error &error) {
    std::fputs(error.what(), stderr);
  }
  std::fputs("caught", stderr);
  std::_Exit(1);
}

TEST_F(Mutation, EachRemovedStreamWaitIsCaught) {
  const ir::Cluster local, two = allreduceCluster(2);
  const Outcome expected = train(referenceFile("deepfm"));
  for (const ir::Cluster &cluster : {local, two})
    EXPECT_EXIT(exitWithVerdictOn(cluster, expected), testing::ExitedWithCode(0), "");
  for (const auto &[stream, awaited] :
       {std::pair(kCompute, kUpload), std::pair(kDownload, kCompute),
        std::pair(kCompute, kDownload), std::pair(kCommunication, kCompute),
        std::pair(kCompute, kCommunication)}) {
    machine.removedWaits = {stream, awaited};
    const bool communicates = stream == kCommunication || awaited == kCommunication;
    EXPECT_DEATH(exitWithVerdictOn(communicates ? two : local, expected),
                 "caught|AddressSanitizer|runtime error")
        << stream << " does not wait for " << awaited;
  }
}

/// Ends the process with the first difference from the CPU, if there is one.
void compareOrDie(const ir::Module &module) {
  const Observed expected = observe(module, {700});
  const TrainersOn backEnd(openBackEnd);
  const std::string difference = differenceBetween(expected, observe(module, {700}));
  std::fputs(difference.c_str(), stderr);
  std::_Exit(difference.empty() ? 0 : 1);
}

TEST_F(Mutation, ARemovedSyncthreadsIsCaught) {
  const auto expectCaught = [&](const ir::Module &module, size_t barriers) {
    machine.removedBarrier.reset();
    EXPECT_EXIT(compareOrDie(module), testing::ExitedWithCode(0), "");
    for (size_t barrier = 0; barrier < barriers; ++barrier) {
      machine.removedBarrier = barrier;
      EXPECT_DEATH(compareOrDie(module), " is .*, not ") << barrier;
    }
  };
  // That of a tile, and both of the sum of squares.
  expectCaught(opCase("update_sgd_clipped", 6), 3);
  // A column sum's second only matters once a block goes round again, past 2^24 threads.
  ModelBuilder m;
  const ir::ValueId x = m->addInput("any", ir::Type::f32({ir::Dim::batch(), 6}));
  expectCaught(m.finish(m->sumTo(x, {6})), 1);
}

/// Copies `words` with a kernel of the back end, and waits.
void copyOnGpu(runtime::Device &device, void *to, const void *from, size_t words) {
  device.copy(to, from, words * sizeof(float));
  float first = 0;
  device.startDownload(&first, to, sizeof first);
  device.finishDownloads();
}

TEST_F(Mutation, AWriteOutOfBoundsIsCaught) {
  const auto device = openBackEnd();
  const Allocation to = device->allocate(33 * sizeof(float)), from = device->allocate(1024);
  copyOnGpu(*device, to.get(), from.get(), 33);
  EXPECT_DEATH(copyOnGpu(*device, to.get(), from.get(), 34), "AddressSanitizer.*WRITE of size 4");
}

TEST_F(Mutation, AHostReadOfGpuMemoryIsCaught) {
  const auto device = openBackEnd();
  const Allocation memory = device->allocate(sizeof(float));
  EXPECT_DEATH(std::printf("%d", std::to_integer<int>(*memory)), "SEGV.*READ memory access");
}

TEST_F(Mutation, AHostPointerInAKernelIsCaught) {
  const auto device = openBackEnd();
  const std::vector<float> host(1);
  EXPECT_DEATH(copyOnGpu(*device, device->allocate(4).get(), host.data(), 1),
               "pointer to host memory");
}

} // namespace
} // namespace shardc::test

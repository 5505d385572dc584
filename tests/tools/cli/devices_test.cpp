#include "ir/forms/text_form.h"
#include "tests/support/command/command.h"
#include "tests/support/harness/reference.h"
#include "tools/driver/binding.h"
#include "tools/driver/devices.h"
#include "tools/driver/input_share.h"

#include <sched.h>

#include <thread>

namespace shardc::test {
namespace {

TEST(Devices, FlagsThatDisagreeAreRefused) {
  const Words run{"run", referenceFile("deepfm")};
  EXPECT_THAT(refusalOf(run + Words{"--device", "cude"}), HasSubstr("did you mean 'cuda'"));
  EXPECT_THAT(refusalOf(run + Words{"--tf32"}), HasSubstr("this is for GPUs"));
  EXPECT_THAT(refusalOf(run + Words{"--device", "cpu", "--devices", "0"}),
              HasSubstr("this is for GPUs"));
  EXPECT_THAT(refusalOf(run + Words{"--precision", "bf61"}), HasSubstr("did you mean 'bf16'"));
  EXPECT_THAT(refusalOf(run + Words{"--devices", "0,1", "--trainers", "3"}),
              HasSubstr("2 GPUs for 3 trainers"));
}

TEST(Threads, ATrainerThatIsBoundUsesItsOwnCores) {
  EXPECT_EQ(tools::threadsAmong(4, {.own = 4, .shared = 64}), 4);
  EXPECT_EQ(tools::threadsAmong(3, {.own = 6, .shared = 24}), 6);
  EXPECT_EQ(tools::threadsAmong(2, {.own = 1, .shared = 64}), 1);
}

TEST(Threads, TrainersDivideTheCoresThatTheyShare) {
  EXPECT_EQ(tools::threadsAmong(4, {.own = 16, .shared = 16}), 4);
  // Eight trainers, bound to two sockets.
  EXPECT_EQ(tools::threadsAmong(8, {.own = 12, .shared = 24}), 3);
  EXPECT_EQ(tools::threadsAmong(8, {.own = 2, .shared = 2}), 1);
  EXPECT_EQ(tools::threadsAmong(2, {.own = 64, .shared = 64}), 8);
}

int serverThreads(std::optional<int> flag, const ir::Cluster &machine, int cores) {
  return tools::threadsOf(ir::Role::Server, {.threads = flag}, machine,
                          {.own = cores, .shared = cores}, 0)
      .computing;
}

TEST(Threads, ServersDivideThoseOfTheTrainersThatWaitForThem) {
  constexpr ir::Mode kSync = ir::Mode::Sync;
  EXPECT_EQ(serverThreads({}, {.mode = kSync, .trainers = 2, .servers = 1}, 2), 2);
  EXPECT_EQ(serverThreads(1, {.mode = kSync, .trainers = 6, .servers = 2}, 64), 3);
  EXPECT_EQ(serverThreads(1, {.mode = kSync, .trainers = 6, .servers = 1}, 2), 2);
  EXPECT_EQ(serverThreads({}, {.mode = kSync, .trainers = 16, .servers = 1}, 64), 8);
  EXPECT_EQ(tools::threadsOf(ir::Role::Server, {.threads = 1},
                             {.mode = kSync, .trainers = 4, .servers = 1}, {.own = 2, .shared = 8},
                             0)
                .computing,
            2);
}

TEST(Threads, AServerThatFindsNoIdleTrainerKeepsItsOwn) {
  EXPECT_EQ(serverThreads({}, {.mode = ir::Mode::Async, .trainers = 2, .servers = 1}, 2), 1);
  EXPECT_EQ(serverThreads({}, {.mode = ir::Mode::Sync, .trainers = 0, .servers = 1}, 4), 4);
  EXPECT_EQ(serverThreads(12, {.mode = ir::Mode::Sync, .trainers = 1, .servers = 2}, 4), 12);
}

std::pair<int, int> computingAndReading(const tools::DeviceOptions &options, int cores,
                                        double share) {
  const tools::Threads threads = tools::threadsOf(ir::Role::Trainer, options, {.trainers = 1},
                                                  {.own = cores, .shared = cores}, share);
  return {threads.computing, threads.inputWorkers};
}

TEST(Threads, SomeReadIfTheInputIsMuchOfAStepAndNoCoreIsSpare) {
  EXPECT_EQ(computingAndReading({}, 2, 0.4), std::pair(1, 1));
  EXPECT_EQ(computingAndReading({.threads = 2}, 2, 0.9), std::pair(1, 1));
  EXPECT_EQ(computingAndReading({}, 8, 0.4), std::pair(5, 3));
  EXPECT_EQ(computingAndReading({}, 10, 0.4), std::pair(7, 3));
}

TEST(Threads, AllComputeOtherwise) {
  EXPECT_EQ(computingAndReading({}, 2, 0.1), std::pair(2, 1));
  EXPECT_EQ(computingAndReading({}, 1, 0.9), std::pair(1, 0));
  EXPECT_EQ(computingAndReading({.threads = 2}, 16, 0.4), std::pair(2, 4));
  EXPECT_EQ(computingAndReading({.inputWorkers = 0}, 2, 0.4), std::pair(2, 0));
  EXPECT_EQ(computingAndReading({.kind = ir::DeviceKind::Cuda}, 4, 0.4), std::pair(4, 3));
}

TEST(Threads, ABindingHidesNoSharedCoreAndStaysInForce) {
  const tools::Cores unbound = tools::coresOfThisProcess();
  std::jthread([&] {
    cpu_set_t one{};
    CPU_SET(::sched_getcpu(), &one);
    ASSERT_EQ(::sched_setaffinity(0, sizeof one, &one), 0);
    EXPECT_EQ(tools::coresOfThisProcess().shared, unbound.shared);
    EXPECT_EQ(tools::coresOfThisProcess().own, 1);
  }).join();
  EXPECT_GE(unbound.shared, unbound.own);
}

TEST(Threads, AreBoundOnlyIfSyncTrainersFillTheCores) {
  const int cores = tools::coresOfThisProcess().own;
  if (cores < 2 || cores > 8)
    GTEST_SKIP() << "needs from 2 to 8 cores";
  const auto coresLeftTo = [](runtime::Peer self, const ir::Cluster &cluster) {
    int left = 0;
    std::jthread([&] {
      ir::Module plan;
      plan.cluster = cluster;
      runtime::ThreadPool pool(tools::threadsFor(self.role, {}, plan).computing);
      tools::bindIfCoresAreFull(self, {}, plan, pool);
      left = tools::coresOfThisProcess().own;
    }).join();
    return left;
  };
  constexpr ir::Mode kSync = ir::Mode::Sync;
  for (const runtime::Peer self : {runtime::Peer::trainer(0), runtime::Peer::server(0)}) {
    EXPECT_EQ(coresLeftTo(self, {.mode = kSync, .trainers = cores, .servers = 1}), 1);
    EXPECT_EQ(coresLeftTo(self, {.mode = kSync, .trainers = cores - 1, .servers = 1}), cores);
    EXPECT_EQ(coresLeftTo(self, {.mode = kSync, .trainers = cores + 1, .servers = 1}), cores);
    EXPECT_EQ(coresLeftTo(self, {.mode = kSync, .trainers = cores, .servers = 2}), cores);
    EXPECT_EQ(coresLeftTo(self, {.mode = ir::Mode::Async, .trainers = cores, .servers = 1}), cores);
  }
}

TEST(Threads, TheInputsShareFallsAsAModelWidens) {
  const auto shareAt = [](int width) {
    return tools::inputShareOf(ir::parseText(fmt::format(R"(shardc 2
parameter w : f32[40,{0}] init constant {{value = 0}}
program @trainer.step(%x: f32[B,40]) {{
  %w = read {{parameter = w}} : f32[40,{0}]
  %y = matmul %x, %w : f32[B,{0}]
  return %y
}})",
                                                         width),
                                             "step.ir"));
  };
  EXPECT_GT(shareAt(1), 0.9);
  EXPECT_LT(shareAt(4000), 0.1);
}

TEST(Devices, WithoutAGpuNothingFallsBackToTheCpu) {
  const std::string job = referenceFile("deepfm");
  for (const Words &command :
       {Words{"run", job, "--device", "cuda"}, Words{"run", job, "--devices", "0,1"},
        Words{"run", job, "--devices", "0", "--servers", "1"},
        Words{"predict", job, "--input", referenceFile("deepfm", "test.csv"), "--device",
              "cuda"}}) {
    const Finished finished = Command(command, {"CUDA_VISIBLE_DEVICES="}).wait();
    EXPECT_EQ(finished.status, 2) << finished.err;
    EXPECT_EQ(finished.out, "");
    EXPECT_THAT(finished.err, AllOf(HasSubstr("--device cuda"), HasSubstr("use --device cpu")));
  }
}

} // namespace
} // namespace shardc::test

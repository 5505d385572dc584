#include "tests/runtime/kernels/sequence_model.h"
#include "tests/support/harness/program_runner.h"
#include "tests/support/harness/reference.h"
#include "tests/support/harness/small_jobs.h"
#include "tests/support/harness/threaded_cluster.h"
#include "tests/support/testing.h"
#include "tools/driver/load.h"

#include <cstdlib>
#include <mutex>

static thread_local int64_t allocations = 0;

void *operator new(size_t bytes) {
  ++allocations;
  if (void *memory = std::malloc(bytes))
    return memory;
  throw std::bad_alloc();
}
void *operator new(size_t bytes, const std::nothrow_t &) noexcept {
  ++allocations;
  return std::malloc(bytes);
}
void operator delete(void *memory) noexcept { std::free(memory); }
void operator delete(void *memory, size_t) noexcept { std::free(memory); }

namespace shardc::test {
namespace {

TEST(Executor, AllocatesNothingOnceWarm) {
  ir::Module plan = tools::loadPlan(referenceFile("two_tower"), {});
  std::erase_if(plan.programs,
                [](const ir::Program &program) { return program.phase == ir::phase::kEval; });
  ProgramRunner runner(plan);
  constexpr int64_t kRows = 32;
  const std::vector<int64_t> zeros(kRows * 4);
  const std::vector<const void *> inputs(runner.program().inputs.size(), zeros.data());
  runner.run(inputs, kRows);

  const int64_t before = allocations;
  runner.run(inputs, kRows);
  EXPECT_GT(before, 0);
  EXPECT_EQ(allocations, before);
}

TEST(Executor, AllocatesNothingOnTilesOnceWarm) {
  constexpr int64_t kRows = 128, kLength = 10;
  ir::Module step = sequenceStep(kLength);
  step.symbols = {{.name = ir::kBatchSymbol, .bound = kRows}};
  const std::vector<float> zeros(kRows * kLength * kSequenceWidth);
  for (const int threads : {1, 2}) {
    ProgramRunner runner(step, threads);
    runner.run({zeros.data()}, kRows);
    const int64_t before = allocations;
    runner.run({zeros.data()}, kRows);
    runner.run({zeros.data()}, kRows - 29);
    EXPECT_EQ(allocations, before);
  }
}

constexpr int kSteps = 200, kWarmSteps = 20;

/// Two tables that share ids and a dense weight, with a clip. No step has the ids of the last.
SmallJob steadyJob() {
  SmallJob job{.model = R"(
parameter wide : f32[12,16] init normal {std = 0.1}
parameter narrow : f32[12,1] init normal {std = 0.1}
parameter w : f32[16,1] init normal {std = 0.1}
program @model.forward(%id: i64[B]) {
  %wide = read {parameter = wide} : f32[12,16]
  %narrow = read {parameter = narrow} : f32[12,1]
  %w = read {parameter = w} : f32[16,1]
  %a = lookup %wide, %id : f32[B,16]
  %b = lookup %narrow, %id : f32[B,1]
  %h = matmul %a, %w : f32[B,1]
  %y = add %h, %b : f32[B,1]
  return %y
})",
               .rows = "id,label\n",
               .optimizer = "rule = \"adagrad\"\nlr = 0.1\nclip_global_norm = 1",
               .inputs = "id = { columns = [\"id\"] }",
               .train = "batch = 6"};
  for (int row = 0; row < 6 * kSteps; ++row)
    job.rows += fmt::format("{},{}\n", row % 12, row % 2);
  return job;
}

/// Counts what one role's own thread allocates from each message that marks a step to the next.
class StepWatch {
public:
  void watch(runtime::Peer self, ChannelTap &tap, const std::string &request) {
    const bool isServer = self.role == ir::Role::Server;
    tap.onSend = [this, &tap,
                  first = isServer ? runtime::Peer::trainer(0) : runtime::Peer::server(0),
                  mark = isServer ? request + ".reply" : request](
                     runtime::Peer to, std::string_view edge, runtime::Payload &payload) {
      const int64_t before = allocations;
      if (to == first && edge == mark)
        endStep(before);
      // The in-process channel delivers on this thread, and that is no part of the step.
      tap.inner().send(to, edge, std::move(payload));
      allocations = before;
      return false;
    };
  }

  int steps() const { return steps_; }
  int64_t total() const { return total_; }

private:
  void endStep(int64_t now) {
    // A trainer reports its loss after every tenth step.
    if (steps_ > kWarmSteps && steps_ % 10 != 0)
      total_ += now - last_;
    last_ = now;
    ++steps_;
  }

  int steps_ = 0;
  int64_t last_ = 0, total_ = 0;
};

TEST(Roles, AllocateNothingInAWarmStep) {
  // How many messages are on their way at once depends on timing, so the lists of their buffers
  // may still grow. That ends, where an allocation in each step or exchange would count 80 or more.
  constexpr int64_t kLateGrowth = 16;
  const TempDir dir;
  const std::string job = steadyJob().write(dir);
  for (const ir::Cluster &cluster : {syncCluster(3, 1), syncCluster(3, 2), asyncCluster(2, 1),
                                     asyncCluster(2, 2), geoCluster(2, 2, 2)}) {
    std::mutex mutex;
    std::map<runtime::Peer, StepWatch> watches;
    train(job, cluster, 1, [&](runtime::Peer self, ChannelTap &tap) {
      const std::scoped_lock lock(mutex);
      watches[self].watch(self, tap, cluster.geoSteps > 0 ? "step.fetch" : "step.pull");
    });
    for (const auto &[role, watch] : watches) {
      SCOPED_TRACE(testNameOf(cluster) + ", " + role.name());
      EXPECT_EQ(watch.steps(), kSteps);
      EXPECT_LE(watch.total(), kLateGrowth);
    }
  }
}

} // namespace
} // namespace shardc::test

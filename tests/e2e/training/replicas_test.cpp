// What `allreduce` and `hybrid` must get right because every trainer has a copy.
#include "tests/support/harness/reference.h"
#include "tests/support/harness/small_jobs.h"
#include "tests/support/harness/threaded_cluster.h"

#include <random>

namespace shardc::test {
namespace {

TEST(Replicas, CopiesOfAHashedTableAdmitAndEvictAlike) {
  SmallJob job = lookupJob("strict");
  job.rows = "id,label\n";
  std::mt19937_64 random(1);
  for (int row = 0; row < 400; ++row)
    job.rows += fmt::format("{},{}\n", random() % (1 + random() % 150), random() % 4);
  job.optimizer = "rule = \"adagrad\"\nlr = 0.5";
  job.train = R"(batch = 20
[tables.items]
kind = "hashed"
max_rows = 32
admit_after = 2
init = { kind = "normal", std = 1 })";
  const TempDir dir;
  const Outcome local = train(job.write(dir)), copies = train(job.write(dir), allreduceCluster(3));
  EXPECT_LE(idsOf(local.weights, "items").size(), 32);
  EXPECT_LE(largestDifference(copies.weights, local.weights), 1e-5);
  EXPECT_NEAR(copies.result.trainLoss.value(), local.result.trainLoss.value(), 1e-5);
}

TEST(Replicas, NoValueHasTheSizeOfATable) {
  SmallJob job = lookupJob("strict");
  job.train += "\n[tables.items]\nrows = 1_000_000_000\ninit = { kind = \"zeros\" }";
  const TempDir dir;
  const ir::Module plan = compile(job.write(dir), allreduceCluster(3));
  ASSERT_EQ(plan.parameter("items").rows(), 1'000'000'000);
  for (const int64_t bytes : plan.findProgram(ir::Role::Trainer, ir::phase::kStep)->buffers)
    EXPECT_LT(bytes, 1000);
}

TEST(Replicas, ARerunGivesTheSameBitsOnAnyServers) {
  const std::string job = referenceFile("batch_norm");
  EXPECT_EQ(train(job, allreduceCluster(3)).weights, train(job, allreduceCluster(3)).weights);
  EXPECT_EQ(train(job, hybridCluster(3, 1)).weights, train(job, hybridCluster(3, 2)).weights);
  EXPECT_EQ(train(job, syncCluster(3, 1)).weights, train(job, syncCluster(3, 2)).weights);
}

TEST(Replicas, AStepMayFailWhileABucketIsOnItsWay) {
  const auto failToPush = [](runtime::Peer self, ChannelTap &tap) {
    if (self == runtime::Peer::trainer(1))
      tap.onSend = [](runtime::Peer, std::string_view edge, runtime::Payload &) {
        if (edge == "step.push")
          throw failure("", "the cable is out").fix("plug it in");
        return true;
      };
  };
  EXPECT_THAT(errorOf([&] { train(referenceFile("deepfm"), hybridCluster(3, 1), 1, failToPush); },
                      Fault::Failure),
              AllOf(HasSubstr("trainer 1, step 1"), HasSubstr("the cable is out")));
}

} // namespace
} // namespace shardc::test

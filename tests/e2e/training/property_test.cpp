#include "tests/e2e/training/random_job.h"
#include "tests/support/harness/threaded_cluster.h"
#include "tools/driver/load.h"

#include <random>
#include <set>

namespace shardc::test {
namespace {

double testLossOf(const Outcome &outcome) {
  return outcome.result.test.value_or(runtime::TestResult{}).loss;
}

TEST(RandomJobs, SyncEqualsLocalAndKeepsItsBitsOnAnyServers) {
  for (uint64_t seed = 1; seed <= 100; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    std::mt19937_64 random(seed);
    const auto upTo = [&](int most) { return 1 + static_cast<int>(random() % most); };
    const TempDir dir;
    const std::string job = writeRandomJob(dir, seed);
    const int trainers = upTo(7);

    const Outcome local = train(job);
    const Outcome merged = train(job, syncCluster(trainers, upTo(5)));
    const Outcome split = train(job, syncCluster(trainers, upTo(5), ir::Layout::SplitDense));
    ASSERT_LE(largestDifference(merged.weights, local.weights), 1e-5);
    ASSERT_NEAR(testLossOf(merged), testLossOf(local), 1e-5 * (1 + testLossOf(local)));
    ASSERT_EQ(merged.result.examples, local.result.examples);
    ASSERT_EQ(merged.weights, split.weights);
    ASSERT_EQ(merged.weights,
              train(job, syncCluster(trainers, upTo(5), ir::Layout::Sliced)).weights);
  }
}

void expectAnswerOf(const Outcome &local, const std::string &job, const ir::Cluster &cluster) {
  SCOPED_TRACE(fmt::format("{} with {}", testNameOf(cluster), cluster.trainers));
  const Outcome outcome = train(job, cluster);
  EXPECT_LE(largestDifference(outcome.weights, local.weights), 1e-5);
  EXPECT_NEAR(testLossOf(outcome), testLossOf(local), 1e-5 * (1 + testLossOf(local)));
  EXPECT_EQ(outcome.result.examples, local.result.examples);
}

TEST(RandomJobs, AllreduceAndHybridEqualLocalWithAnyBuckets) {
  for (uint64_t seed = 1; seed <= 40; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    std::mt19937_64 random(seed);
    const auto upTo = [&](int most) { return 1 + static_cast<int>(random() % most); };
    const TempDir dir;
    const std::string job =
        dir.write("job.toml", readText(writeRandomJob(dir, seed)) +
                                  fmt::format("[comm]\nbucket_mb = {}e-5\n", upTo(30)));
    const Outcome local = train(job);
    expectAnswerOf(local, job, allreduceCluster(upTo(7)));
    expectAnswerOf(local, job, hybridCluster(upTo(7), upTo(3)));
    expectAnswerOf(local, job, shardedCluster(upTo(7)));
  }
}

/// Gives each section of [tables] a random placement, or leaves it the mode's default.
std::string withRandomPlacements(const std::string &file, std::mt19937_64 &random) {
  const ir::Module plan = compile(file, {});
  std::string job = readText(file);
  constexpr std::array kKeys{"placement = 'replicated'\n", "placement = 'servers'\n",
                             "placement = 'sharded'\n", ""};
  for (size_t at = 0; (at = job.find("\n[tables.", at)) != std::string::npos;) {
    const size_t name = job.find('.', at) + 1;
    const bool isTable = plan.parameter(job.substr(name, job.find(']', at) - name)).isTable;
    const std::string_view key = kKeys.at(random() % kKeys.size());
    at = job.find('\n', at + 1);
    job.insert(at + 1, isTable || key.find("sharded") == std::string::npos ? key : "");
  }
  return job;
}

bool mixesTablePlacements(const ir::Module &plan) {
  std::set<ir::Placement> placements;
  for (const ir::Group &group : plan.groups)
    if (group.isSparse)
      placements.insert(group.placement);
  return placements.size() > 1;
}

TEST(RandomJobs, AnyPlacementOfEachTableEqualsLocal) {
  int mixed = 0;
  for (uint64_t seed = 1; seed <= 80; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    std::mt19937_64 random(seed);
    const auto upTo = [&](int most) { return 1 + static_cast<int>(random() % most); };
    const TempDir dir;
    const std::string plain =
        seed % 4 == 0 ? writeBatchWideJob(dir, seed) : writeRandomJob(dir, seed);
    const std::string job = dir.write("job.toml", withRandomPlacements(plain, random));
    const auto layout = static_cast<ir::Layout>(seed % 3);
    const Outcome local = train(job);
    expectAnswerOf(local, job, syncCluster(2 + static_cast<int>(seed % 5), upTo(3), layout));
    expectAnswerOf(local, job, hybridCluster(1 + static_cast<int>(seed % 7), upTo(3)));
    mixed += mixesTablePlacements(compile(job, syncCluster(2, 1))) ? 1 : 0;
  }
  EXPECT_GE(mixed, 10);
}

TEST(RandomJobs, ModelsThatMixExamplesEqualLocal) {
  for (uint64_t seed = 1; seed <= 25; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    std::mt19937_64 random(seed);
    const auto trainers = [&] { return 2 + static_cast<int>(random() % 4); };
    const TempDir dir;
    const std::string job = writeBatchWideJob(dir, seed);
    const Outcome local = train(job);
    expectAnswerOf(local, job, syncCluster(trainers(), 2));
    expectAnswerOf(local, job, allreduceCluster(trainers()));
    expectAnswerOf(local, job, hybridCluster(trainers(), 2));
    expectAnswerOf(local, job, shardedCluster(trainers()));
  }
}

// Large enough that some dense parameters are cut, and over fewer servers than there are.
TEST(RandomJobs, SlicingKeepsTheBitsOfTheOtherLayouts) {
  constexpr int kServers = 5;
  int cut = 0, cutOverSome = 0;
  for (uint64_t seed = 1; seed <= 6; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    const TempDir dir;
    const std::string job = writeRandomJob(dir, seed, /*scale=*/150);
    const ir::Module plan =
        tools::loadPlan(job, {.layout = ir::Layout::Sliced, .servers = kServers});
    for (const ir::Group &group : plan.groups)
      if (!group.isSparse && group.sections.size() > 1) {
        ++cut;
        cutOverSome += group.sections.size() < kServers ? 1 : 0;
      }
    EXPECT_EQ(train(job, syncCluster(3, kServers, ir::Layout::Sliced)).weights,
              train(job, syncCluster(3, 2)).weights);
  }
  EXPECT_GT(cut, 1);
  EXPECT_GT(cutOverSome, 0);
}

// Large enough that the kernels really cut their work.
TEST(RandomJobs, ThreadsChangeOnlyTheRoundingAndRepeatTheirBits) {
  for (uint64_t seed = 1; seed <= 4; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    const TempDir dir;
    const std::string job = writeRandomJob(dir, seed, /*scale=*/150);
    const Outcome threaded = train(job, syncCluster(2, 1), /*threads=*/3);
    EXPECT_LE(largestDifference(threaded.weights, train(job).weights), 1e-4);
    EXPECT_EQ(threaded.weights, train(job, syncCluster(2, 3), /*threads=*/3).weights);
  }
}

} // namespace
} // namespace shardc::test

#include "tests/harness/threaded_cluster.h"
#include "tests/training/random_job.h"

#include <random>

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
  }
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

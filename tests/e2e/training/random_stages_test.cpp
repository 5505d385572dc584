#include "passes/analysis/model_graph.h"
#include "tests/e2e/training/random_job.h"
#include "tests/support/harness/threaded_cluster.h"
#include "tools/driver/load.h"

#include <fmt/format.h>

#include <algorithm>
#include <random>

namespace shardc::test {
namespace {

/// Cuts at random values, deals the stages to random ranks and lists them in any order. Gives the
/// number of ranks.
int addRandomStages(const TempDir &dir, const std::string &job, std::mt19937_64 &random) {
  ir::Strings cuts = passes::cutNamesOf(tools::loadJob(job));
  std::ranges::shuffle(cuts, random);
  cuts.resize(std::min<size_t>(cuts.size(), 1 + random() % 7));
  std::vector<size_t> ranks(cuts.size() + 1);
  const size_t count = std::min(ranks.size(), 2 + random() % 3);
  for (size_t stage = 0; stage < ranks.size(); ++stage)
    ranks[stage] = stage < count ? stage : random() % count;
  std::ranges::shuffle(ranks, random);
  std::string text = readText(job);
  for (size_t stage = 0; stage < ranks.size(); ++stage) {
    text += fmt::format("[[stage]]\nname = 's{}'\nrank = {}\n", stage, ranks[stage]);
    if (stage < cuts.size())
      text += fmt::format("outputs = ['{}']\n", cuts[stage]);
  }
  dir.write("job.toml", text);
  return static_cast<int>(count);
}

TEST(RandomJobs, AnyStagesEqualLocal) {
  for (uint64_t seed = 1; seed <= 60; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    std::mt19937_64 random(seed);
    const TempDir dir;
    const std::string job =
        seed % 4 == 0 ? writeBatchWideJob(dir, seed) : writeRandomJob(dir, seed);
    const int ranks = addRandomStages(dir, job, random);
    const Outcome local = train(job);
    const Outcome staged = train(job, {.mode = ir::Mode::Staged, .trainers = ranks});
    ASSERT_LE(largestDifference(staged.weights, local.weights), 1e-5);
    ASSERT_EQ(staged.result.examples, local.result.examples);
    ASSERT_EQ(staged.result.test->examples, local.result.test->examples);
    ASSERT_NEAR(staged.result.test->loss, local.result.test->loss,
                1e-5 * (1 + local.result.test->loss));
  }
}

} // namespace
} // namespace shardc::test

// The expected weights are those of one torch.optim.Adam, whose parameters start to need gradients
// as they are unfrozen here.
#include "runtime/checkpoint/checkpoint.h"
#include "tests/support/harness/optimizer_jobs.h"
#include "tests/support/harness/threaded_cluster.h"

#include <filesystem>

namespace shardc::test {
namespace {

constexpr double kAdamTolerance = 1e-5;

/// After an epoch of `a` alone, one of `a` and `b`, and then one or two of all.
const Weights kAfterThree{
    {"a", {0.582499F}}, {"b", {0.095536F}}, {"items", {0.280771F, 0.987886F}}};
const Weights kAfterFour{{"a", {0.53816F}}, {"b", {0.236111F}}, {"items", {0.405397F, 1.052798F}}};

class AdamCounts : public testing::TestWithParam<ir::Cluster> {
protected:
  Weights trained(const SmallJob &job, const RunFolders &folders,
                  const ir::Cluster &cluster = GetParam()) const {
    return trainIn(folders, job.write(dir), cluster).weights;
  }

  TempDir dir;
};

TEST_P(AdamCounts, EachParameterKeepsItsOwnThroughInitFrom) {
  const std::string first = dir.path("1"), second = dir.path("2"), third = dir.path("3");
  trained(threeAdamsJob("'b', 'items'"), {.out = first});
  trained(threeAdamsJob("'items'"), {.out = second, .initFrom = first});
  EXPECT_LT(largestDifference(trained(threeAdamsJob(""), {.out = third, .initFrom = second}),
                              kAfterThree),
            kAdamTolerance);
  EXPECT_LT(largestDifference(trained(threeAdamsJob("", 2), {.out = third}), kAfterFour),
            kAdamTolerance);
}

TEST_P(AdamCounts, EachParameterKeepsItsOwnThroughResumesOnOtherClusters) {
  const RunFolders run{.out = dir.path("run")};
  trained(threeAdamsJob("'b', 'items'", 1), run, {});
  trained(threeAdamsJob("'items'", 2), run);
  EXPECT_LT(largestDifference(trained(threeAdamsJob("", 3), run, syncCluster(2, 3)), kAfterThree),
            kAdamTolerance);
  EXPECT_LT(largestDifference(trained(threeAdamsJob("", 4), run), kAfterFour), kAdamTolerance);
}

// Version 0.1.0 wrote it after an epoch that started from another, with one count for all.
TEST_P(AdamCounts, AStoredCountForAllParametersKeepsItsMeaning) {
  const std::string stored = sourcePath("tests/fixtures/formats/run-v1-adam"),
                    copy = dir.path("copy");
  std::filesystem::copy(stored, copy, std::filesystem::copy_options::recursive);
  const Weights expected{{"a", {0.597286F}}, {"b", {0.21912F}}, {"items", {0.574556F, 1.149874F}}};
  EXPECT_LT(largestDifference(trained(threeAdamsJob("", 2), {.out = copy}), expected),
            kAdamTolerance);
  EXPECT_LT(largestDifference(
                trained(threeAdamsJob(""), {.out = dir.path("new"), .initFrom = stored}), expected),
            kAdamTolerance);
}

// The weights are those of torch.optim.AdamW.
TEST_P(AdamCounts, AdamWKeepsItsCountsAndMomentsThroughResumes) {
  const auto job = [](const std::string &frozen, int epochs) {
    SmallJob small = threeAdamsJob(frozen, epochs);
    small.optimizer = "rule = 'adamw'\nlr = 0.1\nweight_decay = 0.3\n"
                      "[optimizer.tables]\nrule = 'adamw'\nlr = 0.1\nweight_decay = 0.3";
    return small;
  };
  const RunFolders run{.out = dir.path("run")};
  trained(job("'b', 'items'", 1), run);
  trained(job("'items'", 2), run);
  const Weights expected{{"a", {0.458638F}}, {"b", {0.105263F}}, {"items", {0.26767F, 0.908153F}}};
  EXPECT_LT(largestDifference(trained(job("", 3), run), expected), kAdamTolerance);
}

INSTANTIATE_TEST_SUITE_P(Clusters, AdamCounts,
                         testing::Values(ir::Cluster{}, syncCluster(3, 2), asyncCluster(1, 2, 0),
                                         geoCluster(1, 2, 1), allreduceCluster(2),
                                         hybridCluster(2, 2), shardedCluster(2)),
                         [](const auto &info) { return testNameOf(info.param); });

TEST(AdamCount, OfAsyncGoesOnInAModeThatCountsSteps) {
  const TempDir dir;
  const RunFolders run{.out = dir.path("run")};
  const auto countOfA = [&] {
    const runtime::NamedNumbers numbers = runtime::Checkpoint::open(run.out).numbers();
    return numbers.at("updates") + runtime::numberOr(numbers, "earlier_updates:a", 0);
  };
  trainIn(run, threeAdamsJob("").write(dir), asyncCluster(2, 1, 0));
  EXPECT_EQ(countOfA(), 6) << "each trainer's share is an update";
  trainIn(run, threeAdamsJob("", 2).write(dir));
  EXPECT_EQ(countOfA(), 9);
}

} // namespace
} // namespace shardc::test

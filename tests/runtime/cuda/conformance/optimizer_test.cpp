#include "tests/runtime/cuda/conformance/gpus.h"
#include "tests/support/harness/optimizer_jobs.h"

namespace shardc::test {
namespace {

TEST(OptimizersOnGpu, AGradientThatIsDroppedLeavesTheClipAlone) {
  const TempDir dir;
  for (const char *keys : {"admit_after = 2", "max_rows = 1"})
    for (const ir::Cluster &cluster :
         {ir::Cluster{}, allreduceOnGpus(), asyncCluster(1, 2, 0), geoCluster(1, 2, 1)}) {
      SmallJob job = clippedTableJob(2, keys);
      job.rows = "id,x,label\n7,0,0\n7,0,0\n7,0.75,4\n99,0,1000\n";
      const Weights weights = trainOnBackEnd(job.write(dir), cluster).weights;
      EXPECT_THAT(weights.at("items.rows"), ElementsAre(testing::FloatEq(4)))
          << keys << " in " << testNameOf(cluster);
      EXPECT_THAT(weights.at("w"), ElementsAre(testing::FloatEq(3)));
    }
}

// The weights are those of torch.optim.Adam.
TEST(OptimizersOnGpu, AdamCountsEachParametersOwnUpdates) {
  const TempDir dir;
  const TrainersOn backEnd(openBackEnd);
  const RunFolders run{.out = dir.path("run")};
  trainIn(run, threeAdamsJob("'b', 'items'", 1).write(dir));
  trainIn(run, threeAdamsJob("'items'", 2).write(dir));
  EXPECT_LT(largestDifference(
                trainIn(run, threeAdamsJob("", 3).write(dir)).weights,
                {{"a", {0.582499F}}, {"b", {0.095536F}}, {"items", {0.280771F, 0.987886F}}}),
            1e-5);
}

} // namespace
} // namespace shardc::test

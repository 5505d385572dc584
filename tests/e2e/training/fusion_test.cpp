// The pass `fuse` changes no bit, however small the tiles.
#include "ir/core/fusion.h"
#include "passes/passes.h"
#include "passes/pipeline.h"
#include "tests/e2e/training/random_job.h"
#include "tests/support/harness/threaded_cluster.h"
#include "tests/support/harness/zoo.h"
#include "tools/driver/load.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::test {
namespace {

/// Without `cacheBytes`, nothing is fused.
ir::Module compileFor(const std::string &job, const ir::Cluster &cluster,
                      std::optional<int64_t> cacheBytes) {
  ir::Module plan = tools::loadJob(job);
  plan.cluster = cluster;
  for (const passes::Pass &pass : passes::allPasses()) {
    if (pass.name != "fuse")
      passes::runPasses(plan, pass);
    else if (cacheBytes)
      passes::fuseWithin(plan, *cacheBytes);
  }
  return plan;
}

class Fusion : public testing::Test {
protected:
  void expectSameBits(const std::string &job, const ir::Cluster &cluster, int64_t cacheBytes,
                      int threads = 1) {
    const ir::Module fused = compileFor(job, cluster, cacheBytes);
    for (const ir::Program &program : fused.programs)
      for (const ir::Op &op : program.ops)
        ++counts[op.name()];
    const Outcome expected = trainPlan(compileFor(job, cluster, std::nullopt), threads);
    const Outcome outcome = trainPlan(fused, threads);
    EXPECT_EQ(outcome.weights, expected.weights);
    if (expected.result.test && outcome.result.test) {
      EXPECT_EQ(outcome.result.test->loss, expected.result.test->loss);
    }
  }

  std::map<std::string_view, int> counts;
};

TEST_F(Fusion, KeepsTheBitsOfRandomJobs) {
  const std::array clusters{ir::Cluster{}, syncCluster(3, 2), hybridCluster(2, 1)};
  for (uint64_t seed = 1; seed <= 30; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    const TempDir dir;
    expectSameBits(seed % 5 == 0 ? writeBatchWideJob(dir, seed) : writeRandomJob(dir, seed),
                   clusters[seed % clusters.size()], int64_t{16} << seed % 4,
                   /*threads=*/seed % 7 == 0 ? 2 : 1);
  }
  EXPECT_GT(counts[ir::kFuseTiles], 30);
}

TEST_F(Fusion, KeepsTheBitsOfWideLayers) {
  for (uint64_t seed = 1; seed <= 6; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    const TempDir dir;
    expectSameBits(writeRandomJob(dir, seed, /*scale=*/20), {}, 4096);
  }
  EXPECT_GT(counts[ir::kFuseMatmul], 0);
}

TEST_F(Fusion, KeepsTheBitsOfTheZoo) {
  for (const auto &[index, zooCase] : llvm::enumerate(zooCases())) {
    SCOPED_TRACE(zooCase.name());
    const TempDir dir;
    expectSameBits(zooCase.writeJob(dir), {}, index % 2 == 0 ? 64 : 1024);
  }
  EXPECT_GT(counts[ir::kFuseTiles], std::ssize(zooCases()));
  EXPECT_GT(counts["pool_segments"], 0);
}

} // namespace
} // namespace shardc::test

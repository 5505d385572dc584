#include "tests/support/harness/optimizer_jobs.h"
#include "tests/support/harness/threaded_cluster.h"

#include <llvm/Support/JSON.h>

namespace shardc::test {
namespace {

using testing::FloatEq;

/// In the second batch the gradients of row 7 and of w are -8 and -6, so the clip halves them.
/// That of id 99 is -2000.
constexpr const char *kRowsWithAnOutlier = "id,x,label\n7,0,0\n7,0,0\n7,0.75,4\n99,0,1000\n";

class DroppedGradients : public testing::TestWithParam<ir::Cluster> {
protected:
  Weights trained(SmallJob job, const std::string &rows) const {
    job.rows = rows;
    job.train += "\n[[stage]]\nname = 'rows'\nrank = 1\noutputs = ['row']"
                 "\n[[stage]]\nname = 'rest'\nrank = 0";
    return train(job.write(dir), GetParam()).weights;
  }

  TempDir dir;
};

TEST_P(DroppedGradients, OfAnIdThatIsNotAdmittedEvictedOrPaddingLeaveTheClipAlone) {
  for (const char *keys : {"admit_after = 2", "max_rows = 1", "padding_id = 99"}) {
    const Weights weights = trained(clippedTableJob(2, keys), kRowsWithAnOutlier);
    EXPECT_THAT(idsOf(weights, "items"), ElementsAre(7)) << keys;
    EXPECT_THAT(weights.at("items.rows"), ElementsAre(FloatEq(4))) << keys;
    EXPECT_THAT(weights.at("w"), ElementsAre(FloatEq(3))) << keys;
  }
}

TEST_P(DroppedGradients, OfAFrozenTableLeaveTheClipAlone) {
  SmallJob job = clippedTableJob(2, "admit_after = 2");
  job.modelKeys = "frozen = ['items']";
  EXPECT_THAT(trained(job, kRowsWithAnOutlier).at("w"), ElementsAre(FloatEq(5)));
}

TEST_P(DroppedGradients, TheNormIsThatOfWhicheverNewRowStays) {
  for (int first = 0; first < 20; first += 4) {
    std::string rows = "id,x,label\n";
    for (int id = first, label = 4; id < first + 4; ++id, label *= 10)
      rows += fmt::format("{},0,{}\n", id, label);
    EXPECT_THAT(trained(clippedTableJob(4, "max_rows = 1"), rows).at("items.rows"),
                ElementsAre(FloatEq(5)));
  }
}

INSTANTIATE_TEST_SUITE_P(Clusters, DroppedGradients,
                         testing::Values(ir::Cluster{}, syncCluster(3, 2), asyncCluster(1, 2, 0),
                                         geoCluster(1, 2, 1), allreduceCluster(3),
                                         hybridCluster(2, 2), shardedCluster(3),
                                         ir::Cluster{.mode = ir::Mode::Staged, .trainers = 2}),
                         [](const auto &info) { return testNameOf(info.param); });

TEST(ClippedAdmission, IdsThatComeOnceDoNotStallTraining) {
  const std::string job = sourcePath("tests/fixtures/cases/admit_clip/job.toml");
  const Outcome local = train(job);
  const llvm::json::Value result = llvm::cantFail(llvm::json::parse(toJson(local.result)));
  EXPECT_EQ(result.getAsObject()->getObject("test")->getNumber("auc"), 1.0);
  for (const ir::Cluster &cluster : {syncCluster(2, 2), asyncCluster(1, 2, 0)})
    EXPECT_LT(largestDifference(train(job, cluster).weights, local.weights), 1e-3);
}

} // namespace
} // namespace shardc::test

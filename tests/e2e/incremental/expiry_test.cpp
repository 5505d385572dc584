#include "ir/forms/binary_form.h"
#include "ir/forms/text_form.h"
#include "tests/support/harness/small_jobs.h"
#include "tests/support/harness/threaded_cluster.h"

#include <random>

namespace shardc::test {
namespace {

/// A row starts at 1, and a step on a batch of one moves it half-way to the label.
SmallJob expiringJob(const std::string &keys, const std::string &rows, int batch = 1) {
  SmallJob job = lookupJob("strict");
  job.rows = "id,label\n" + rows;
  job.optimizer = "rule = 'sgd'\nlr = 0.25";
  job.train = fmt::format("batch = {}\n[tables.items]\nkind = 'hashed'\n"
                          "init = {{ kind = 'uniform', low = 1, high = 1 }}\n{}",
                          batch, keys);
  return job;
}

class Expiry : public testing::TestWithParam<ir::Cluster> {
protected:
  Weights trained(const SmallJob &job, const std::string &out = "run",
                  const std::string &from = "") const {
    return trainIn({.out = dir.path(out), .initFrom = from.empty() ? "" : dir.path(from)},
                   job.write(dir), GetParam())
        .weights;
  }

  TempDir dir;
};

TEST_P(Expiry, ARowGoesWhenThatManyStepsHaveNotSeenIt) {
  const Weights weights = trained(expiringJob("expire_after = 2", "1,5\n2,5\n1,5\n3,5\n"));
  EXPECT_THAT(idsOf(weights, "items"), ElementsAre(1, 3));
  EXPECT_THAT(weights.at("items.rows"), ElementsAre(4, 3));
}

TEST_P(Expiry, AnIdReturnsWithoutItsWeightsOrItsState) {
  SmallJob job = expiringJob("expire_after = 2", "1,9\n2,1\n2,1\n1,9\n");
  // Only a row without state moves by the whole rate.
  job.optimizer = "rule = 'adagrad'\nlr = 1";
  EXPECT_THAT(trained(job).at("items.rows"), ElementsAre(2, 1));
}

TEST_P(Expiry, AnIdThatReturnsMustBeAdmittedAgain) {
  const std::string keys = "expire_after = 1\nadmit_after = 2", rows = "1,5\n1,5\n2,5\n1,5\n";
  EXPECT_THAT(idsOf(trained(expiringJob(keys, rows), "once"), "items"), ElementsAre());
  EXPECT_THAT(trained(expiringJob(keys, rows + "1,5\n")).at("items.rows"), ElementsAre(3));
}

TEST_P(Expiry, AgesCarryOverToTheNextRun) {
  trained(expiringJob("expire_after = 3", "1,5\n2,5\n3,5\n"), "first");
  EXPECT_THAT(idsOf(trained(expiringJob("expire_after = 3", "4,5\n"), "second", "first"), "items"),
              ElementsAre(2, 3, 4));
}

TEST_P(Expiry, RowsOfUnknownAgeCountFromTheStartOfTheRun) {
  trained(expiringJob("admit_after = 2", "1,5\n1,5\n2,5\n2,5\n2,5\n2,5\n"), "first");
  const auto idsAfter = [&](const std::string &rows) {
    return idsOf(trained(expiringJob("expire_after = 2", rows), rows, "first"), "items");
  };
  EXPECT_THAT(idsAfter("3,5"), ElementsAre(1, 2, 3));
  EXPECT_THAT(idsAfter("3,5\n3,5"), ElementsAre(3));
}

INSTANTIATE_TEST_SUITE_P(Clusters, Expiry,
                         testing::Values(ir::Cluster{}, syncCluster(3, 2), geoCluster(1, 2, 1),
                                         allreduceCluster(2), hybridCluster(2, 2),
                                         shardedCluster(2)),
                         [](const auto &info) { return testNameOf(info.param); });

TEST(ExpiringTable, InGeoKeepsARowThatIsUsedFromTheCache) {
  const TempDir dir;
  const SmallJob job = expiringJob("expire_after = 2", "1,5\n7,5\n7,5\n7,5\n7,5\n2,5\n");
  const Weights weights = train(job.write(dir), geoCluster(1, 2, 100)).weights;
  EXPECT_THAT(idsOf(weights, "items"), ElementsAre(2, 7));
  EXPECT_THAT(weights.at("items.rows"), ElementsAre(3, 4.75));
}

TEST(ExpiringTable, InAsyncAgesByTheUpdates) {
  const TempDir dir;
  const SmallJob job = expiringJob("expire_after = 2", "1,5\n2,5\n1,5\n3,5\n");
  EXPECT_THAT(idsOf(train(job.write(dir), asyncCluster(1, 2, 0)).weights, "items"),
              ElementsAre(1, 3));
}

TEST(ExpiringTable, HasTheSameBitsOnAnyServersAndAfterAResume) {
  const TempDir dir;
  std::mt19937 random(1);
  std::string rows;
  for (int row = 0; row < 6000; ++row)
    rows += fmt::format("{},{}\n", random() % 6000, random() % 7);
  const auto job = [&](int epochs) {
    SmallJob small = expiringJob("expire_after = 9\nmax_rows = 2100\nadmit_after = 2", rows, 400);
    small.optimizer = "rule = 'rowwise_adagrad'";
    small.train.insert(0, fmt::format("epochs = {}\n", epochs));
    return small.write(dir);
  };
  const Weights whole = train(job(2), syncCluster(3, 1)).weights;
  EXPECT_LT(largestDifference(train(job(2)).weights, whole), 1e-5);
  const RunFolders run{.out = dir.path("run")};
  trainIn(run, job(1), syncCluster(3, 4));
  EXPECT_TRUE(trainIn(run, job(2), syncCluster(3, 2)).weights == whole);
}

TEST(ExpiringTable, ResumesOnlyWithALimitThatIsNoLower) {
  const TempDir dir;
  const auto resume = [&](const std::string &keys) {
    trainIn({.out = dir.path("run")}, expiringJob(keys, "1,5\n").write(dir));
  };
  resume("expire_after = 5");
  EXPECT_THAT(errorOf([&] { resume("expire_after = 4"); }),
              AllOf(HasSubstr("expire_after = 5"), HasSubstr("--init-from")));
  resume("expire_after = 6");
}

TEST(ExpiringTable, MustBeHashed) {
  const TempDir dir;
  SmallJob job = lookupJob("strict");
  job.train += "\n[tables.items]\nexpire_after = 5";
  EXPECT_THAT(errorOf([&] { compile(job.write(dir), {}); }),
              HasSubstr("`expire_after` is for a hashed table, and 'items' is fixed"));
  EXPECT_THAT(
      errorOf([] { ir::parseText("shardc 2\nparameter t : f32[2] expire_after 5\n", "m.ir"); }),
      HasSubstr("cannot have expire_after 5"));
}

TEST(ExpiringTable, KeepsItsLimitInBothStoredForms) {
  const TempDir dir;
  const ir::Module plan = compile(expiringJob("expire_after = 7", "1,5\n").write(dir), {});
  EXPECT_EQ(ir::parseText(ir::printText(plan), "plan.ir").parameter("items").expireAfter, 7);
  ir::writeBinary(plan, dir.path("plan"), IfExists::Refuse);
  EXPECT_EQ(ir::parseBinary(readFile(dir.path("plan")), "plan").parameter("items").expireAfter, 7);
}

} // namespace
} // namespace shardc::test

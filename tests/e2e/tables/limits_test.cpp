#include "tests/support/harness/small_jobs.h"
#include "tests/support/harness/threaded_cluster.h"

#include <llvm/ADT/ArrayRef.h>

#include <random>

namespace shardc::test {
namespace {

SmallJob hashedJob(int batch, const std::string &keys) {
  SmallJob job = lookupJob("strict");
  job.optimizer = "rule = 'sgd'\nlr = 0.25";
  job.train = fmt::format("batch = {}\n[tables.items]\nkind = 'hashed'\n"
                          "init = {{ kind = 'uniform', low = 1, high = 1 }}\n{}",
                          batch, keys);
  return job;
}

class Limits : public testing::TestWithParam<ir::Cluster> {
protected:
  Weights trained(const SmallJob &job) const { return train(job.write(dir), GetParam()).weights; }

  TempDir dir;
};

TEST_P(Limits, AnIdGetsItsRowInTheNthBatchThatHasIt) {
  SmallJob job = hashedJob(2, "admit_after = 3");
  job.rows = "id,label\n1,5\n1,5\n"
             "1,5\n2,5\n"
             "2,5\n3,5\n"
             "1,5\n3,5\n";
  const Weights weights = trained(job);
  EXPECT_THAT(idsOf(weights, "items"), ElementsAre(1));
  EXPECT_THAT(weights.at("items.rows"), ElementsAre(2)) << "one step from 1 towards 5";
}

TEST_P(Limits, AnIdReadsZerosUntilItIsAdmitted) {
  SmallJob job = hashedJob(1, "admit_after = 3");
  job.rows = "id,label\n1,3\n1,3\n1,3\n";
  EXPECT_DOUBLE_EQ(train(job.write(dir), GetParam()).result.trainLoss.value_or(0),
                   (9 + 9 + 4) / 3.0);
}

TEST_P(Limits, TheLeastRecentRowGoesAndReturnsAfresh) {
  SmallJob job = hashedJob(1, "max_rows = 2");
  // Each step would move a row that kept its state by less than 1.
  job.optimizer = "rule = 'adagrad'\nlr = 1";
  job.rows = "id,label\n1,9\n2,1\n1,2\n3,9\n4,1\n1,9\n";
  const Weights weights = trained(job);
  EXPECT_THAT(idsOf(weights, "items"), ElementsAre(1, 4));
  EXPECT_THAT(weights.at("items.rows"), ElementsAre(2, 1));
}

TEST_P(Limits, ABatchMayHaveMoreIdsThanTheTableHasRoomFor) {
  SmallJob job = hashedJob(4, "max_rows = 1");
  job.rows = "id,label\n1,9\n2,9\n3,9\n4,9\n";
  EXPECT_THAT(trained(job).at("items.rows"), ElementsAre(2));
}

INSTANTIATE_TEST_SUITE_P(Clusters, Limits,
                         testing::Values(ir::Cluster{}, syncCluster(3, 2), geoCluster(1, 2, 1),
                                         allreduceCluster(3), hybridCluster(2, 2)),
                         [](const auto &info) { return testNameOf(info.param); });

TEST(LimitedTable, InGeoAdmitsAndKeepsRowsBetweenExchanges) {
  const TempDir dir;
  SmallJob job = hashedJob(2, "max_rows = 2\nadmit_after = 2");
  job.rows = "id,label\n7,5\n1,1\n7,5\n1,1\n7,2\n2,1\n7,2\n2,1\n7,2\n3,1\n7,2\n3,1\n";
  const Weights weights = train(job.write(dir), geoCluster(1, 1, 100)).weights;
  EXPECT_THAT(idsOf(weights, "items"), ElementsAre(3, 7));
  EXPECT_THAT(weights.at("items.rows"), ElementsAre(1, 2));
}

TEST(LimitedTable, HasTheSameBitsOnAnyNumberOfServers) {
  const TempDir dir;
  SmallJob job = hashedJob(1000, "max_rows = 5200\nadmit_after = 2");
  job.optimizer = "rule = 'rowwise_adagrad'";
  std::mt19937 random(1);
  job.rows = "id,label\n";
  for (int row = 0; row < 30'000; ++row)
    job.rows += fmt::format("{},{}\n", random() % 10'000, random() % 7);
  const Weights one = train(job.write(dir), syncCluster(3, 1)).weights;
  EXPECT_EQ(one.at("items.rows").size(), 5200);
  for (const int servers : {2, 7})
    EXPECT_TRUE(train(job.write(dir), syncCluster(3, servers)).weights == one) << servers;
  EXPECT_LT(largestDifference(train(job.write(dir)).weights, one), 1e-5);
}

// eviction_test.cpp shows that the memory for rows and counters levels off.
TEST(LimitedTable, S22AMillionIdsPassThroughTenThousandRows) {
  constexpr int kBatch = 2001, kFirstId = 100, kLastId = kFirstId + 999'999;
  const TempDir dir;
  SmallJob job = hashedJob(kBatch, "max_rows = 10_000");
  job.optimizer = "rule = 'adagrad'\nlr = 1\nepsilon = 1e-20";
  job.rows = "id,label\n";
  for (int id = kFirstId; id <= kLastId; ++id)
    job.rows += fmt::format("{}{},9\n", (id - kFirstId) % (kBatch - 1) == 0 ? "7,1000\n" : "", id);
  job.rows += fmt::format("7,1000\n{},9\n", kFirstId);
  const Weights weights = train(job.write(dir), syncCluster(1, 2)).weights;
  const std::vector<uint64_t> ids = idsOf(weights, "items");
  ASSERT_EQ(ids.size(), 10'000);
  EXPECT_THAT(llvm::ArrayRef(ids).take_front(2).vec(), ElementsAre(7, kFirstId));
  EXPECT_GT(ids[2], kLastId - 7 * kBatch);
  // Adagrad's nth step is about 1 / sqrt(n), and 500 of those add up to 43.
  EXPECT_NEAR(weights.at("items.rows")[0], 44, 2);
  EXPECT_FLOAT_EQ(weights.at("items.rows")[1], 2) << "a first step, from a new row";
}

TEST(LimitedTable, MustBeHashedAndTrained) {
  const TempDir dir;
  const auto refusal = [&](const SmallJob &job) {
    return errorOf([&] { compile(job.write(dir), {}); });
  };
  SmallJob job = lookupJob("strict");
  job.train += "\n[tables.items]\nmax_rows = 5";
  EXPECT_THAT(refusal(job), HasSubstr("`max_rows` is for a hashed table, and 'items' is fixed"));
  EXPECT_THAT(refusal(hashedJob(1, "admit_after = 0")), HasSubstr("admit_after"));
  EXPECT_THAT(refusal(hashedJob(1, "rows = 5")), HasSubstr("`rows` is for a fixed table"));

  job = hashedJob(1, "max_rows = 5");
  job.model = R"(
parameter items : f32[10]
parameter used : f32[2] = [0, 0]
program @model.forward(%id: i64[B]) {
  %items = read {parameter = items} : f32[10]
  %used = read {parameter = used} : f32[2]
  %unused = lookup %items, %id : f32[B]
  %y = lookup %used, %id : f32[B]
  return %y
})";
  EXPECT_THAT(refusal(job), HasSubstr("'items' gets no gradient"));
}

} // namespace
} // namespace shardc::test

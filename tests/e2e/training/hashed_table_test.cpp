#include "tests/support/harness/small_jobs.h"
#include "tests/support/harness/threaded_cluster.h"

namespace shardc::test {
namespace {

using testing::FloatEq;

constexpr uint64_t kLastId = std::numeric_limits<uint64_t>::max();

class HashedTraining : public testing::TestWithParam<ir::Cluster> {
protected:
  /// Predicts items[id]. The model's ten rows give way to a hashed table whose rows start at 1.
  HashedTraining() {
    job.train += "\n[tables.items]\nkind = 'hashed'\ninit = { kind = 'normal', mean = 1, std = 0 }";
  }

  Outcome outcome() const { return train(job.write(dir), GetParam()); }

  TempDir dir;
  SmallJob job = lookupJob("from_end");
};

TEST_P(HashedTraining, AnyIdGetsARowOfItsOwn) {
  // A row moves by 0.1 * 2 * (label - 1) / 4. Neither -1 nor 10 folds into the model's ten rows.
  job.rows = "id,label\n-1,9\n0,3\n10,5\n-2,7\n";
  const Weights weights = outcome().weights;
  EXPECT_THAT(idsOf(weights, "items"), ElementsAre(0, 10, kLastId - 1, kLastId));
  EXPECT_THAT(weights.at("items.rows"),
              ElementsAre(FloatEq(1.1), FloatEq(1.2), FloatEq(1.3), FloatEq(1.4)));
}

TEST_P(HashedTraining, ARowKeepsItsStateFromStepToStep) {
  // Id 5 has the gradient 2 and then 1.6, so a velocity of 2 and then 2.6. Id 6 comes between.
  job.rows = "id,label\n5,0\n6,1\n5,0\n";
  job.optimizer = "rule = 'momentum'\nlr = 0.1\nmomentum = 0.5\n[optimizer.tables]";
  job.train.replace(0, job.train.find('\n'), "batch = 1");
  EXPECT_THAT(outcome().weights.at("items.rows"), ElementsAre(FloatEq(0.54), 1));
}

TEST_P(HashedTraining, ThePaddingIdGetsNoRow) {
  job.rows = "id,label\n-1,5\n3,5\n-1,5\n-1,5\n-1,5\n";
  job.train += "\npadding_id = -1";
  const Weights weights = outcome().weights;
  EXPECT_THAT(idsOf(weights, "items"), ElementsAre(3));
  EXPECT_THAT(weights.at("items.rows"), ElementsAre(FloatEq(1.2)));
}

TEST_P(HashedTraining, TheTestReadsZerosForUnknownIdsAndMakesNoRows) {
  job.rows = "id,label\n3,1\n";
  const std::string path = job.write(dir);
  std::string text = readText(path);
  text.insert(text.find("train = "), "test = ['test.csv']\n");
  dir.write("job.toml", text);
  dir.write("test.csv", "id,label\n3,1\n4,2\n5,0\n6,0\n7,0\n4,2\n");
  EXPECT_DOUBLE_EQ(train(path, GetParam()).result.test.value_or(runtime::TestResult{}).loss,
                   8.0 / 6);
}

TEST_P(HashedTraining, DrawnValuesDoNotDependOnTheCluster) {
  job.model = R"(
parameter w : f32[3,7] init truncated_normal {std = 1}
parameter items : f32[10,3]
parameter fixed : f32[10,3] init uniform {low = -1, high = 1}
program @model.forward(%id: i64[B]) {
  %w = read {parameter = w} : f32[3,7]
  %items = read {parameter = items} : f32[10,3]
  %fixed = read {parameter = fixed} : f32[10,3]
  %a = lookup %items, %id : f32[B,3]
  %b = lookup %fixed, %id : f32[B,3]
  %x = add %a, %b : f32[B,3]
  %h = matmul %x, %w : f32[B,7]
  %y = reduce_sum %h {axes = [1]} : f32[B]
  return %y
})";
  job.optimizer = "rule = 'sgd'\nlr = 0";
  job.train = "batch = 4\n[tables.items]\nkind = 'hashed'\ninit = { kind = 'normal', std = 1 }";
  job.rows = "id,label\n1,1\n2,1\n9,1\n";
  const Weights local = train(job.write(dir)).weights;
  job.rows = "id,label\n9,1\n1,1\n2,1\n";
  EXPECT_EQ(outcome().weights, local);
  job.train = "seed = 2\n" + job.train;
  const Weights reseeded = outcome().weights;
  for (const char *name : {"w", "fixed", "items.rows"})
    EXPECT_NE(reseeded.at(name), local.at(name)) << name;
}

TEST(HashedTrainingApart, AsyncAndGeoMakeRowsAndSkipPadding) {
  const TempDir dir;
  SmallJob job = lookupJob("strict");
  job.rows = "id,label\n-1,9\n0,3\n10,5\n-2,7\n0,3\n";
  job.train += "\n[tables.items]\nkind = 'hashed'\npadding_id = 0\n"
               "init = { kind = 'uniform', low = 1, high = 1 }";
  for (const ir::Cluster &cluster : {asyncCluster(1, 3), geoCluster(1, 3, 2)}) {
    const Weights weights = train(job.write(dir), cluster).weights;
    EXPECT_THAT(idsOf(weights, "items"), ElementsAre(10, kLastId - 1, kLastId));
    EXPECT_THAT(weights.at("items.rows"), ElementsAre(FloatEq(1.2), FloatEq(1.3), FloatEq(1.4)));
  }
}

INSTANTIATE_TEST_SUITE_P(Clusters, HashedTraining,
                         testing::Values(ir::Cluster{}, syncCluster(3, 2),
                                         syncCluster(2, 11, ir::Layout::SplitDense)),
                         [](const auto &info) { return testNameOf(info.param); });

} // namespace
} // namespace shardc::test

// Validation during training, with results worked out by hand.
#include "ir/job/job_file.h"
#include "tests/support/harness/small_jobs.h"
#include "tests/support/harness/threaded_cluster.h"

namespace shardc::test {
namespace {

using testing::FloatEq;

/// The training loss is w * x with x = -1, so each step raises w by the rate. The validation loss
/// is w * x too, and so falls with each step for x = -1 and rises for x = 1.
std::string climbingJob(const TempDir &dir, int validX, const std::string &keys) {
  dir.write("climb.ir", "shardc 1" + SmallJob().model);
  dir.write("train.csv", "x\n-1\n-1\n-1\n-1\n-1\n-1\n");
  dir.write("valid.csv", fmt::format("x\n{0}\n{0}\n", validX));
  return dir.write("climb.toml", R"(model.file = "climb.ir"
loss.kind = "model"
optimizer.rule = "sgd"
optimizer.lr = 1
data = { train = "train.csv", valid = "valid.csv", inputs.x.columns = "x" }
train.batch = 3
train.epochs = 4
)" + keys);
}

class Validating : public testing::TestWithParam<ir::Cluster> {
protected:
  Outcome outcomeOf(int validX, const std::string &keys) {
    return train(climbingJob(dir, validX, keys), GetParam());
  }
  /// In `async`, each trainer's share is a step of its own.
  static float movesInAStep() {
    return GetParam().mode == ir::Mode::Async ? static_cast<float>(GetParam().trainers) : 1;
  }

  TempDir dir;
};

TEST_P(Validating, StopsAfterPatienceValidationsWithoutANewBest) {
  const Outcome outcome =
      outcomeOf(1, "train.eval_every = 1\ntrain.early_stop = { metric = 'loss', patience = 2 }");
  EXPECT_EQ(outcome.result.steps, 3);
  EXPECT_THAT(outcome.weights.at("w"), ElementsAre(FloatEq(movesInAStep()))) << "the best";
  EXPECT_EQ(outcome.result.valid.value().examples, 2);
  EXPECT_FLOAT_EQ(outcome.result.valid.value().loss, 3 * movesInAStep());
  EXPECT_EQ(outcome.result.best.value().step, 1);
  EXPECT_TRUE(outcome.result.best.value().endedTraining);
}

TEST_P(Validating, GoesOnWhileTheMetricImproves) {
  const Outcome outcome = outcomeOf(-1, "train.early_stop = { metric = 'loss', patience = 1 }");
  EXPECT_EQ(outcome.result.steps, 8);
  EXPECT_EQ(outcome.result.best.value().step, 8);
  EXPECT_FALSE(outcome.result.best.value().endedTraining);
}

TEST_P(Validating, ComesAfterEachEpochByDefault) {
  EXPECT_EQ(outcomeOf(1, "train.early_stop = { metric = 'loss', patience = 1 }").result.steps, 4);
}

TEST_P(Validating, APlateauLowersTheRateDownToItsFloor) {
  const Outcome outcome = outcomeOf(1, R"(train.eval_every = 1
optimizer.schedule = { kind = "plateau", patience = 1, factor = 0.5, min_factor = 0.2 })");
  EXPECT_THAT(outcome.weights.at("w"),
              ElementsAre(FloatEq(movesInAStep() * (3 + 2 * 0.5 + 2 * 0.25 + 0.2))));
}

INSTANTIATE_TEST_SUITE_P(, Validating,
                         testing::Values(ir::Cluster{}, syncCluster(3, 2), asyncCluster(3, 2),
                                         geoCluster(3, 2, 2), allreduceCluster(3),
                                         hybridCluster(3, 1), shardedCluster(3)),
                         [](const auto &info) { return testNameOf(info.param); });

// In allreduce, a trainer sends nothing else until it has scored all of its share.
TEST(LongValidation, ShowsProgressToTheTrainersThatWait) {
  const TempDir dir;
  const std::string job = climbingJob(dir, 1, "");
  std::string rows = "x\n";
  constexpr int kBatches = 50, kEpochs = 4;
  for (int batch = 0; batch < kBatches; ++batch)
    rows += "1\n1\n1\n";
  dir.write("valid.csv", rows);
  int signs = 0;
  train(job, allreduceCluster(2), 1, [&](runtime::Peer self, ChannelTap &tap) {
    if (self.index == 1)
      tap.onProgress = [&] { ++signs; };
  });
  EXPECT_GE(signs, kBatches * kEpochs);
}

TEST(ValidationKeys, AMetricThatTheJobLacksIsRefusedWithThoseItHas) {
  const TempDir dir;
  EXPECT_THAT(errorOf([&] {
                train(climbingJob(dir, 1, "train.early_stop = { metric = 'auc', patience = 1 }"));
              }),
              AllOf(HasSubstr("climb.toml:8"), HasSubstr("no metric 'auc'"), HasSubstr("'loss'")));
}

TEST(ValidationKeys, NeedValidFiles) {
  for (const char *key :
       {"train.eval_every = 5", "train.early_stop = { metric = 'auc', patience = 1 }",
        "optimizer.schedule.kind = 'plateau'"})
    EXPECT_THAT(errorOf([&] { ir::parseJob(key, "job.toml"); }), HasSubstr("set `valid`")) << key;
}

} // namespace
} // namespace shardc::test

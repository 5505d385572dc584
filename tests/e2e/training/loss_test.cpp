// Several losses, sample weights and schedules, with results worked out by hand.
#include "tests/support/harness/small_jobs.h"
#include "tests/support/harness/threaded_cluster.h"

namespace shardc::test {
namespace {

using testing::DoubleNear;
using testing::FloatNear;
using testing::Optional;

class JobsLosses : public testing::TestWithParam<ir::Cluster> {
protected:
  Outcome outcomeOf(const SmallJob &job) { return train(job.write(dir), GetParam()); }

  /// Predicts u * x for `clicks`, and v * x for `price`.
  Outcome outcomeOfTwoHeads(const std::string &losses) {
    dir.write("heads.ir", R"(shardc 1
parameter u : f32[] = [0]
parameter v : f32[] = [0]
program @model.forward(%x: f32[B]) {
  %u = read {parameter = u} : f32[]
  %v = read {parameter = v} : f32[]
  %clicks = mul %x, %u : f32[B]
  %price = mul %x, %v : f32[B]
  return %clicks, %price
})");
    dir.write("heads.csv", "x,clicked,paid\n1,1,3\n-1,0,-1\n");
    return train(dir.write("heads.toml", losses + R"(
      [model]
      file = "heads.ir"
      [optimizer]
      rule = "sgd"
      lr = 1
      [data]
      train = "heads.csv"
      test = "heads.csv"
      [data.inputs]
      x.columns = "x"
      clicked.columns = "clicked"
      paid.columns = "paid")"),
                 GetParam());
  }

  TempDir dir;
};

TEST_P(JobsLosses, EachCountsByItsWeightAndHasItsOwnMetrics) {
  const Outcome outcome = outcomeOfTwoHeads(R"(
    [[loss]]
    kind = "bce_with_logits"
    output = "clicks"
    label = "clicked"
    weight = 2
    [[loss]]
    kind = "mse"
    output = "price"
    label = "paid"
    weight = 0.25)");
  // The slopes are -0.5 and -4 before the weights.
  EXPECT_THAT(outcome.weights.at("u"), ElementsAre(FloatNear(1, 1e-6)));
  EXPECT_THAT(outcome.weights.at("v"), ElementsAre(FloatNear(1, 1e-6)));

  const double entropy = std::log(1 + std::exp(-1.0));
  const runtime::TestResult test = outcome.result.test.value();
  EXPECT_NEAR(test.loss, 2 * entropy + 0.25 * 2, 1e-6);
  ASSERT_EQ(test.outputs.size(), 2);
  EXPECT_EQ(test.outputs[0].name, "clicks");
  EXPECT_NEAR(test.outputs[0].loss, entropy, 1e-6);
  EXPECT_EQ(test.outputs[0].auc, 1.0);
  EXPECT_EQ(test.outputs[1].examples, 2);
  EXPECT_THAT(test.outputs[1].rmse, Optional(DoubleNear(std::sqrt(2.0), 1e-6)));
  EXPECT_THAT(toJson(test), HasSubstr(R"("outputs":{"clicks":{"examples":2,)"));
}

TEST_P(JobsLosses, TwoOnOneOutputAreToldApart) {
  const Outcome outcome = outcomeOfTwoHeads(R"(
    loss = [{ kind = "mse", output = "price", label = "paid" },
            { kind = "mse", output = "price", label = "clicked" }])");
  EXPECT_THAT(outcome.weights.at("v"), ElementsAre(FloatNear(4 + 1, 1e-6)));
  EXPECT_EQ(outcome.result.test.value().outputs.at(1).name, "price#2");
}

TEST_P(JobsLosses, AWeightedMeanStillDividesByTheCount) {
  const SmallJob job{.rows = "x,w,label\n1,3,1\n1,0,100\n1,1,5\n1,0,100\n",
                     .loss = "kind = 'mse'\nsample_weight = 'w'",
                     .inputs = "x.columns = 'x'\nw.columns = 'w'"};
  EXPECT_THAT(outcomeOf(job).weights.at("w"), ElementsAre(FloatNear(0.1 * 2 * (3 + 5) / 4, 1e-6)));
}

TEST_P(JobsLosses, ASampleWeightNeedsAnEntry) {
  EXPECT_THAT(errorOf([&] { outcomeOf({.loss = "kind = 'mse'\nsample_weight = 'w'"}); }),
              HasSubstr("[data.inputs] has no entry for 'w'"));
}

TEST_P(JobsLosses, WarmupCosineRisesFallsAndStaysAtItsFloor) {
  // The loss is the prediction itself, so the gradient is always 1.
  const auto fallAfter = [&](int steps) {
    dir.write("fall.ir", "shardc 1" + SmallJob().model);
    dir.write("fall.csv", "x\n1\n");
    const std::string job = dir.write("fall.toml", fmt::format(R"(
      model.file = "fall.ir"
      loss.kind = "model"
      data = {{ train = "fall.csv", inputs.x.columns = "x" }}
      train.epochs = {}
      [optimizer]
      rule = "sgd"
      lr = 1
      schedule = {{ kind = "warmup_cosine", warmup_steps = 2, total_steps = 5, min_factor = 0.2 }})",
                                                               steps));
    return -train(job, GetParam()).weights.at("w").front();
  };
  EXPECT_NEAR(fallAfter(1), 0.5, 1e-6);
  EXPECT_NEAR(fallAfter(4), 0.5 + 1 + 1 + 0.8, 1e-6);
  EXPECT_NEAR(fallAfter(7), 0.5 + 1 + 1 + 0.8 + 0.4 + 0.2 + 0.2, 1e-5);
}

INSTANTIATE_TEST_SUITE_P(, JobsLosses, testing::Values(ir::Cluster{}, syncCluster(3, 2)),
                         [](const auto &info) { return testNameOf(info.param); });

} // namespace
} // namespace shardc::test

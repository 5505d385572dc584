// Losses that the model computes, with results worked out by hand.
#include "tests/support/harness/threaded_cluster.h"
#include "tests/support/testing.h"

#include <cmath>

namespace shardc::test {
namespace {

using testing::DoubleNear;
using testing::FloatEq;
using testing::Optional;

class OwnLoss : public testing::TestWithParam<ir::Cluster> {
protected:
  /// One step on three rows, and a test on the same. The model has a weight w, which starts at 1.
  Outcome run(const std::string &programs, const std::string &loss, double rate = 0) {
    dir.write("model.ir", "shardc 1\nparameter w : f32[] = [1]\n" + programs);
    dir.write("rows.csv", "x,label\n0.25,0\n0.375,1\n0.875,1\n");
    return train(dir.write("job.toml", fmt::format(R"([model]
file = "model.ir"
[optimizer]
rule = "sgd"
lr = {}
[data]
train = ["rows.csv"]
test = ["rows.csv"]
[data.inputs]
x = {{ columns = ["x"] }}
label = {{ columns = ["label"] }}
{})",
                                                   rate, loss)),
                 GetParam());
  }

  /// A model.loss whose body has y = w * x, and the label of this type.
  static std::string withLoss(const std::string &labelType, const std::string &body) {
    return fmt::format("program @model.forward(%x: f32[B,1]) {{{0}return %y\n}}\n"
                       "program @model.loss(%x: f32[B,1], %label: {1}) {{{0}{2}\n}}\n",
                       kProduct, labelType, body);
  }
  /// A model.forward with the same y.
  static std::string forwardOnly(const std::string &inputs, const std::string &body) {
    return fmt::format("program @model.forward(%x: f32[B,1]{}) {{{}{}\n}}\n", inputs, kProduct,
                       body);
  }

  static constexpr const char *kProduct = R"(
  %w = read {parameter = w} : f32[]
  %y = mul %x, %w : f32[B,1]
)";
  static constexpr const char *kSquares = R"(
  %error = sub %y, %label : f32[B,1]
  %terms = mul %error, %error : f32[B,1]
  %sum = reduce_sum %terms {axes = [0, 1]} : f32[]
  %count = batch_size : f32[]
  %mean = div %sum, %count : f32[]
)";
  static constexpr double kMeanSquare = (0.0625 + 0.390625 + 0.015625) / 3;
  static constexpr double kSummedSlope = 2 * (0.0625 - 0.234375 - 0.109375);

  TempDir dir;
};

runtime::TestResult testOf(const Outcome &outcome) {
  return outcome.result.test.value_or(runtime::TestResult{});
}

TEST_P(OwnLoss, ARegressionHasAnRmse) {
  const auto test =
      testOf(run(withLoss("f32[B,1]", std::string(kSquares) +
                                          "return objective = %sum, prediction = %y, %label"),
                 ""));
  EXPECT_NEAR(test.loss, kMeanSquare, 1e-6);
  EXPECT_THAT(test.rmse, Optional(DoubleNear(std::sqrt(kMeanSquare), 1e-6)));
  EXPECT_EQ(test.auc, std::nullopt);
}

TEST_P(OwnLoss, AProbabilityWithIntegerLabelsHasAnAuc) {
  const auto test = testOf(run(withLoss("i64[B,1]", R"(
  %floats = to_float %label : f32[B,1]
  %terms = bce %y, %floats : f32[B,1]
  %sum = reduce_sum %terms {axes = [0, 1]} : f32[]
  return objective = %sum, prediction = %y, %label)"),
                               ""));
  EXPECT_EQ(test.auc, 1.0);
  EXPECT_EQ(test.accuracy, 2.0 / 3);
}

TEST_P(OwnLoss, APenaltyCountsOnceAndLeavesOnlyTheLoss) {
  const std::string model = withLoss("f32[B,1]", std::string(kSquares) + R"(
  %penalty = mul %w, %w : f32[]
  %total = add %mean, %penalty : f32[]
  return objective = %total)");
  const auto test = testOf(run(model, ""));
  EXPECT_NEAR(test.loss, kMeanSquare + 1, 1e-6);
  EXPECT_EQ(test.accuracy, std::nullopt);
  EXPECT_EQ(test.rmse, std::nullopt);
  EXPECT_THAT(run(model, "", 0.25).weights.at("w"),
              ElementsAre(FloatEq(1 - 0.25 * (kSummedSlope / 3 + 2))));
}

TEST_P(OwnLoss, AMeanWithASummedPenaltyIsReportedAsWritten) {
  const std::string model = withLoss("f32[B,1]", std::string(kSquares) + R"(
  %total = add %mean, %sum : f32[]
  return objective = %total)");
  EXPECT_NEAR(testOf(run(model, "")).loss, (1 + 3) * kMeanSquare, 1e-6);
}

TEST_P(OwnLoss, KindModelTakesTermsOrTheirMeanOrSum) {
  const std::string model =
      forwardOnly(", %label: f32[B,1]", std::string(kSquares) + "return %terms, %mean, %sum");
  for (const auto &[output, slope] : std::map<std::string, double>{
           {"terms", kSummedSlope / 3}, {"mean", kSummedSlope / 3}, {"sum", kSummedSlope}}) {
    const Outcome outcome =
        run(model, "[loss]\nkind = 'model'\nweight = 2\noutput = '" + output + "'", 1);
    EXPECT_THAT(outcome.weights.at("w"), ElementsAre(FloatEq(1 - 2 * slope))) << output;
    EXPECT_THAT(outcome.result.trainLoss, Optional(DoubleNear(2 * kMeanSquare, 1e-6))) << output;
  }
}

TEST_P(OwnLoss, ATwoColumnSoftmaxIsScoredByItsSecondColumn) {
  const std::string model = forwardOnly("", R"(
  %opposite = neg %y : f32[B,1]
  %logits = concat %opposite, %y {axis = 1} : f32[B,2]
  %p = softmax %logits : f32[B,2]
  return %p)");
  const double expected =
      (std::log1p(std::exp(0.5)) + std::log1p(std::exp(-0.75)) + std::log1p(std::exp(-1.75))) / 3;
  for (const std::string kind : {"bce", "softmax_cross_entropy"}) {
    const auto test = testOf(run(model, "[loss]\nkind = '" + kind + "'"));
    EXPECT_NEAR(test.loss, expected, 1e-6) << kind;
    EXPECT_EQ(test.auc, 1.0);
    EXPECT_EQ(test.accuracy, 2.0 / 3);
  }
}

TEST_P(OwnLoss, AStatisticKeepsItsUpdateWhateverTheJobsOptimizer) {
  const std::string model = "parameter s : f32[] update accumulate {decay = 0.5} = [8]\n" +
                            forwardOnly(", %label: f32[B,1]", R"(
  %s = read {parameter = s} : f32[]
  %terms = mul %x, %s : f32[B,1]
  %all = add %terms, %y : f32[B,1]
  return %all)");
  const Weights weights = run(model, "[loss]\nkind = 'model'\nreduction = 'sum'", 2).weights;
  EXPECT_THAT(weights.at("s"), ElementsAre(FloatEq(0.5 * 8 + 1.5)));
  EXPECT_THAT(weights.at("w"), ElementsAre(FloatEq(1 - 2 * 1.5)));
}

INSTANTIATE_TEST_SUITE_P(Clusters, OwnLoss, testing::Values(ir::Cluster{}, syncCluster(4, 2)),
                         [](const auto &info) { return testNameOf(info.param); });

} // namespace
} // namespace shardc::test

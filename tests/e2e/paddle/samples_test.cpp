// The samples, against what Paddle reaches from the same weights and batches.
#include "tests/e2e/paddle/training_cases.h"
#include "tests/support/command/command.h"
#include "tests/support/harness/reference.h"
#include "tests/support/harness/threaded_cluster.h"

#include <cmath>

namespace shardc::test {
namespace {

constexpr double kTolerance = 1e-4;

/// The job gives a hashed table every row of its plain twin, so the rows line up.
Weights withPlainTables(Weights weights) {
  if (auto rows = weights.extract("embedding.rows")) {
    EXPECT_THAT(idsOf(weights, "embedding"),
                AllOf(testing::SizeIs(121), testing::Each(testing::Lt(121))));
    weights["embedding"] = rows.mapped();
    weights.erase("embedding.ids");
  }
  return weights;
}

class Sample : public testing::TestWithParam<std::string> {
protected:
  static std::string ownJob() { return sourcePath("samples/" + GetParam() + "/job.toml"); }
  static std::string oracleFile(const std::string &name) {
    return sourcePath("tests/fixtures/paddle/training/" + GetParam() + "/" + name);
  }
  static llvm::json::Value expected() { return parseJson(readText(oracleFile("expected.json"))); }

  static void expectPaddles(const Weights &weights, const std::string &resultJson) {
    EXPECT_LE(largestDifference(withPlainTables(weights),
                                readWeights(oracleFile("expected.safetensors"))),
              kTolerance);
    const llvm::json::Value result = parseJson(resultJson), paddle = expected();
    for (const char *path : {"steps", "train_loss", "test.examples", "test.loss", "test.auc"}) {
      if (std::isnan(numberAt(paddle, path)))
        continue;
      EXPECT_NEAR(numberAt(result, path), numberAt(paddle, path), kTolerance) << path;
    }
  }
};

TEST_P(Sample, LandsOnPaddlesWeightsAndMetrics) {
  for (const ir::Cluster &cluster :
       {ir::Cluster{}, syncCluster(3, 2), syncCluster(3, 2, ir::Layout::SplitDense),
        syncCluster(3, 2, ir::Layout::Sliced)}) {
    SCOPED_TRACE(testNameOf(cluster));
    const Outcome outcome = train(oracleFile("job.toml"), cluster);
    expectPaddles(outcome.weights, toJson(outcome.result));
  }
}

TEST_P(Sample, LandsThereAsProcessesFromAPlan) {
  const TempDir dir;
  outputOf(Words{"transpile", oracleFile("job.toml"), "-o", dir.path("plan")} + onCluster(3, 2));
  const std::string result =
      outputOf({"run", dir.path("plan"), "--json", "--out", dir.path("run")});
  expectPaddles(weightsIn(dir.path("run")), result);
}

TEST_P(Sample, StartsWithPaddlesLoss) {
  const llvm::json::Value paddle = expected();
  const std::string result = outputOf({"run", oracleFile("job.toml"), "--json", "--steps", "1"});
  EXPECT_NEAR(numberAt(parseJson(result), "train_loss"),
              numberAt(paddle.getAsObject()->getArray("losses")->front(), ""), 1e-5);
}

TEST_P(Sample, LearnsFromItsStartupProgramWithoutAWarning) {
  const std::string untrained = outputOf({"run", ownJob(), "--json", "--steps", "1"});
  const Finished trained = shardc({"run", ownJob(), "--json"});
  EXPECT_THAT(trained.err, Not(HasSubstr("warning")));
  EXPECT_LT(numberAt(parseJson(trained.out), "test.loss"),
            0.85 * numberAt(parseJson(untrained), "test.loss"));
}

TEST_P(Sample, LearnsInAsyncAndGeo) { expectLearnsInAsyncAndGeo(ownJob()); }

TEST_P(Sample, StartupProgramGivesTheSameWeightsOnAnyCluster) {
  EXPECT_LE(largestDifference(train(ownJob()).weights, train(ownJob(), syncCluster(1, 3)).weights),
            kTolerance);
}

INSTANTIATE_TEST_SUITE_P(Paddle, Sample,
                         testing::Values("ctr_dnn", "wide_deep", "deepfm", "mmoe", "word2vec"),
                         [](const auto &info) { return info.param; });

} // namespace
} // namespace shardc::test

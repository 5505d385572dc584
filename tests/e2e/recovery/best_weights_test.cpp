// With early_stop, the best weights are the run's result.
#include "runtime/checkpoint/checkpoint.h"
#include "tests/e2e/recovery/runs.h"

#include <cmath>
#include <filesystem>

namespace shardc::test {
namespace {

using testing::DoubleNear;
using testing::FloatNear;

/// One weight, from 1, on which SGD at rate 1 adds 1 - sigmoid(w) in each step.
class OverfittingWeight : public testing::Test {
protected:
  static double weightAfter(int steps) {
    double w = 1;
    for (int step = 0; step < steps; ++step)
      w += 1 / (1 + std::exp(w));
    return w;
  }
  /// Four of the five valid labels are 1.
  static double lossAfter(int steps) {
    const double w = weightAfter(steps);
    return std::log1p(std::exp(-w)) + 0.2 * w;
  }

  TempDir dir;
  std::string job = sourcePath("tests/fixtures/cases/early_stop_loses_best/job.toml");
  std::string out = dir.path("out");
};

TEST_F(OverfittingWeight, EveryCommandTakesTheBestAndResumeTheLast) {
  const Words run{"run", job, "--json", "--out", out, "--keep-checkpoints", "1"};
  outputOf(run + Words{"--steps", "6", "--checkpoint-every", "1"});
  const auto result = parseJson(outputOf(run + Words{"--resume"}));
  EXPECT_EQ(numberAt(result, "steps"), 10);
  EXPECT_EQ(numberAt(result, "early_stop.best_step"), 2);
  EXPECT_NEAR(numberAt(result, "test.loss"), lossAfter(2), 1e-6);
  EXPECT_NEAR(numberAt(result, "valid.loss"), lossAfter(10), 1e-6);
  EXPECT_THAT(runtime::checkpointSteps(out), ElementsAre(2, 10));
  EXPECT_NEAR(numberAt(parseJson(outputOf(run + Words{"--resume"})), "test.loss"), lossAfter(2),
              1e-6);

  EXPECT_THAT(outputOf({"eval", job, "--from", out}), HasSubstr("0.5012"));
  EXPECT_THAT(outputOf({"eval", job, "--from", out + "/checkpoint-10"}), HasSubstr("0.5759"));
  EXPECT_THAT(outputOf({"predict", job, "--from", out, "--input", dir.write("new.csv", "x\n1\n")}),
              HasSubstr("1.488"));
  outputOf({"export", out, "-o", dir.path("w.safetensors")});
  EXPECT_THAT(readWeights(dir.path("w.safetensors")).at("w"),
              ElementsAre(FloatNear(static_cast<float>(weightAfter(2)), 1e-6F)));
  outputOf(Words{"run", job, "--init-from", out, "--steps", "1", "--out", dir.path("next")} +
           onCluster(2, 1));
  EXPECT_THAT(weightsIn(dir.path("next")).at("w"),
              ElementsAre(FloatNear(static_cast<float>(weightAfter(3)), 1e-6F)));

  std::filesystem::remove_all(out + "/checkpoint-2");
  EXPECT_THAT(refusalOf({"eval", job, "--from", out}), HasSubstr("checkpoint-2"));
}

TEST_F(OverfittingWeight, LastWeightsThatEndBetweenValidationsCountIfTheyAreBetter) {
  // A run that --steps ends is scored before its epoch's own validation.
  for (const auto &[steps, best] : {std::pair(2, 2), std::pair(3, 2)}) {
    const std::string folder = dir.path(std::to_string(steps));
    const auto result = parseJson(
        outputOf({"run", job, "--json", "--out", folder, "--steps", std::to_string(steps)}));
    EXPECT_EQ(numberAt(result, "early_stop.best_step"), best);
    EXPECT_THAT(numberAt(result, "test.loss"), DoubleNear(lossAfter(best), 1e-6));
    EXPECT_EQ(runtime::Checkpoint::open(folder).position().step, best);
  }
}

class BestWeightsInMode : public Runs, public testing::WithParamInterface<std::string> {};

TEST_P(BestWeightsInMode, AreWhatTheTestScoresWithOrWithoutAFolder) {
  // Training pulls all predictions up, away from these labels. User 7 gets no row.
  dir.write("valid.csv", "item,user,x,label\n0,0,3,-5\n1,1000003,9,-5\n4,7,1,-5\n3,2000006,0,-5\n");
  std::string text = readText(job);
  text.insert(text.find("train = ["), "valid = 'valid.csv'\ntest = 'valid.csv'\n");
  text.insert(text.find("batch = 8"),
              "eval_every = 2\nearly_stop = { metric = 'loss', patience = 4 }\n");
  dir.write("job.toml", text);
  for (const Words &command : {run("out"), Words{"run", job, "--json"}}) {
    const auto result = parseJson(outputOf(command + inMode(GetParam())));
    EXPECT_LT(numberAt(result, "early_stop.best"), numberAt(result, "valid.loss"));
    EXPECT_EQ(numberAt(result, "test.loss"), numberAt(result, "early_stop.best"));
  }
}

INSTANTIATE_TEST_SUITE_P(Modes, BestWeightsInMode,
                         testing::Values("local", "sync", "async", "geo", "allreduce", "hybrid",
                                         "sharded", "staged"),
                         [](const auto &info) { return info.param; });

} // namespace
} // namespace shardc::test

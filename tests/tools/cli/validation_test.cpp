#include "tests/support/command/command.h"
#include "tests/support/harness/small_jobs.h"
#include "tests/support/harness/weights.h"

namespace shardc::test {
namespace {

using testing::FloatEq;

TEST(ValidatedRun, ResumesWithItsRateAndItsPatience) {
  // Each step raises w by the rate, and the validation loss is w, which so never improves.
  const TempDir dir;
  dir.write("climb.ir", "shardc 1" + SmallJob().model);
  dir.write("train.csv", "x\n-1\n");
  dir.write("valid.csv", "x\n1\n");
  const Words run = Words{"run", dir.write("climb.toml", R"(model.file = "climb.ir"
loss.kind = "model"
optimizer = { rule = "sgd", lr = 1, schedule = { kind = "plateau", patience = 1, factor = 0.5 } }
data = { train = "train.csv", valid = "valid.csv", inputs.x.columns = "x" }
train = { epochs = 100, eval_every = 1, early_stop = { metric = "loss", patience = 5 } })"),
                          "--json", "--out", dir.path("run")} +
                    onCluster(2, 1);
  outputOf(run + Words{"--steps", "4"});
  EXPECT_THAT(outputOf(run + Words{"--resume"}),
              AllOf(HasSubstr(R"("steps":6,)"), HasSubstr(R"("valid":{"examples":1,"loss":4.25})"),
                    HasSubstr(R"("early_stop":{"stopped":true,"best_step":1,"best":1})")));
  EXPECT_THAT(weightsIn(dir.path("run/checkpoint-6")).at("w"),
              ElementsAre(FloatEq(3 + 2 * 0.5 + 0.25)));
  EXPECT_THAT(readText(dir.path("run/metrics.jsonl")),
              HasSubstr(R"({"step":2,"valid":{"examples":1,"loss":2}})"));
}

TEST(ValidatedRun, ResumingWhatHasFinishedRepeatsNoLineOfTheMetrics) {
  const TempDir dir;
  std::string text = readText(SmallJob().write(dir));
  text.insert(text.find("train = ["), "valid = 'rows.csv'\ntest = 'rows.csv'\n");
  const Words run{"run", dir.write("job.toml", text), "--out", dir.path("run")};
  const std::string result = outputOf(run), metrics = readText(dir.path("run/metrics.jsonl"));
  ASSERT_THAT(metrics, AllOf(HasSubstr(R"("valid":)"), HasSubstr(R"("test":)")));
  EXPECT_EQ(outputOf(run + Words{"--resume"}), result);
  EXPECT_EQ(readText(dir.path("run/metrics.jsonl")), metrics);

  // Other test files are news. With an input of 0, the model predicts 0.
  outputOf(run + Words{"--resume", "--test", dir.write("other.csv", "x,label\n0,3\n")});
  EXPECT_EQ(readText(dir.path("run/metrics.jsonl")),
            metrics + R"({"step":1,"test":{"examples":1,"loss":9,"calibration":0,"rmse":3}})" +
                "\n");
}

TEST(ValidatedRun, AnEarlyStopInMidEpochLogsItsLastSteps) {
  const TempDir dir;
  const SmallJob job{
      .rows = "x,label\n1,1\n1,1\n1,1\n1,1\n",
      .train = "batch = 1\neval_every = 1\nearly_stop = { metric = 'loss', patience = 1 }"};
  // Training moves w away from this label.
  dir.write("valid.csv", "x,label\n1,-1\n");
  std::string text = readText(job.write(dir));
  text.insert(text.find("[data]") + std::string_view("[data]").size(), "\nvalid = 'valid.csv'");
  outputOf({"run", dir.write("job.toml", text), "--out", dir.path("run")});
  EXPECT_THAT(readText(dir.path("run/metrics.jsonl")),
              HasSubstr(R"({"step":2,"epoch":1,"examples":2,)"));
}

} // namespace
} // namespace shardc::test

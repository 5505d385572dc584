#include "tests/support/command/command.h"
#include "tests/support/harness/reference.h"
#include "tests/support/harness/small_jobs.h"

#include <filesystem>

namespace shardc::test {
namespace {

using testing::ContainsRegex;

class Commands : public testing::Test {
protected:
  TempDir dir;
  const std::string twoTower = referenceFile("two_tower");
};

TEST_F(Commands, EachHasHelpWithAnExample) {
  for (const std::string name : {"run", "transpile", "verify", "explain", "inspect", "contexts",
                                 "opt", "eval", "predict", "export"}) {
    EXPECT_THAT(outputOf({"--help"}), HasSubstr("  " + name + " "));
    EXPECT_THAT(outputOf({name, "--help"}), HasSubstr("Example:\n  shardc " + name));
  }
}

TEST_F(Commands, RunStopsAtTheGivenStepAndLogsIt) {
  const llvm::json::Value result = parseJson(outputOf(
      Words{"run", twoTower, "--steps", "09", "--json", "--out", dir.path()} + onCluster(2, 1)));
  EXPECT_EQ(numberAt(result, "steps"), 9);
  EXPECT_EQ(numberAt(result, "examples"), 250 + 32);
  EXPECT_EQ(numberAt(result, "restarts"), 0);
  EXPECT_DOUBLE_EQ(numberAt(result, "examples_per_second"), 282 / numberAt(result, "seconds"));
  EXPECT_THAT(readText(dir.path("metrics.jsonl")),
              testing::MatchesRegex(R"(\{"step":8,"epoch":1,"examples":250,.*\}
\{"step":9,"epoch":2,"examples":282,.*\}
\{"step":9,"test":.*\}
)"));
  EXPECT_FALSE(std::filesystem::exists(dir.path("roles.json")));
}

TEST_F(Commands, EvalGivesWhatTheClusterMeasured) {
  outputOf(Words{"run", twoTower, "--out", dir.path()} + onCluster(3, 2));
  const llvm::json::Value test =
      parseJson(outputOf({"eval", twoTower, "--from", dir.path(), "--json"}));
  const llvm::json::Value expected =
      parseJson(readText(referenceFile("two_tower", "expected.json")));
  for (const std::string metric : {"examples", "loss", "auc"})
    EXPECT_NEAR(numberAt(test, metric), numberAt(expected, "test." + metric), 1e-5);
}

TEST_F(Commands, PredictUsesTheTrainedWeightsAndTheTrainingStatistics) {
  // x has mean 20 and deviation 10, so one step at 0.25 takes w to 1.
  const std::string job =
      SmallJob{.rows = "x,label\n10,-2\n30,2\n",
               .optimizer = "rule = \"sgd\"\nlr = 0.25",
               .inputs = R"(x = { columns = ["x"], transform = "standardize" })"}
          .write(dir);
  outputOf(Words{"run", job, "--out", dir.path("out")} + onCluster(2, 2));
  const Words predict{"predict", job, "--input", dir.write("new.csv", "x\n25\n50\n")};
  EXPECT_EQ(outputOf(predict), "y\n0\n0\n");
  std::filesystem::remove(dir.path("rows.csv"));
  EXPECT_EQ(outputOf(predict + Words{"--from", dir.path("out")}), "y\n0.5\n3\n");
}

TEST_F(Commands, WhatCouldMisleadIsPointedOut) {
  const std::string job =
      SmallJob{.rows = "x,label\n1,0\n,\n2,0\n", .loss = "kind = \"bce_with_logits\""}.write(dir);
  const std::string rows = dir.path("rows.csv");
  EXPECT_EQ(outputOf({"predict", job, "--input", rows}), "y\n0\n\n0\n");
  EXPECT_THAT(shardc({"run", job, "--test", rows}).err, HasSubstr("has no AUC"));
}

TEST_F(Commands, NamesStayTextInCsvJsonAndDot) {
  const std::string job = SmallJob{.model = R"(
parameter "a\"b\\N" : f32[2] = [1, 2]
program @model.forward(%x: f32[B,1]) {
  %w = read {parameter = "a\"b\\N"} : f32[2]
  %y = mul %x, %w : f32[B,2]
  %sum = reduce_sum %y {axes = [1]} : f32[B]
  return "=1,\"2" = %y, %sum
})",
                                   .loss = "kind = \"mse\"\noutput = \"sum\""}
                              .write(dir);
  EXPECT_EQ(outputOf({"predict", job, "--input", dir.path("rows.csv")}),
            "\"'=1,\"\"2_0\",\"'=1,\"\"2_1\",sum\n1,2,3\n");
  EXPECT_THAT(outputOf({"inspect", dir.path("model.ir"), "--json"}), HasSubstr(R"("a\"b\\N")"));
  EXPECT_THAT(outputOf({"explain", job, "--dot"}), HasSubstr(R"(label="read 'a\"b\\N'")"));
}

TEST_F(Commands, WeightsComeFromAnExportedFile) {
  outputOf({"run", SmallJob().write(dir), "--out", dir.path("out")});
  outputOf({"export", dir.path("out"), "-o", dir.path("w.safetensors")});
  const std::string job = SmallJob{.modelKeys = "weights = \"w.safetensors\""}.write(dir);
  EXPECT_EQ(outputOf({"predict", job, "--input", dir.path("rows.csv")}), "y\n0.2\n");
}

TEST_F(Commands, APlanNeedsNeitherItsModelNorItsJobFile) {
  const std::string job = SmallJob().write(dir);
  outputOf(Words{"transpile", job, "-o", dir.path("plan")} + onCluster(2, 2));
  std::filesystem::remove(job);
  std::filesystem::remove(dir.path("model.ir"));
  outputOf({"run", dir.path("plan"), "--out", dir.path("out")});
  EXPECT_EQ(outputOf({"predict", dir.path("plan"), "--from", dir.path("out"), "--input",
                      dir.path("rows.csv")}),
            "y\n0.2\n");
}

TEST_F(Commands, TheTextOfAPlanVerifiesAndRunsUntilItsPushIsRemoved) {
  outputOf(Words{"transpile", twoTower, "-o", dir.path("plan")} + onCluster(3, 2));
  std::string text = outputOf({"opt", dir.path("plan")});
  const std::string file = dir.write("plan.ir", text);
  EXPECT_EQ(outputOf({"opt", file}), text);
  EXPECT_THAT(outputOf({"verify", file}), HasSubstr("ok"));
  const std::string result = outputOf({"run", file, "--json", "--out", dir.path("out")});
  expectReference("two_tower", weightsIn(dir.path("out")), result);

  const size_t push = text.find("\n  push ");
  dir.write("plan.ir", text.erase(push, text.find('\n', push + 1) - push));
  for (const char *command : {"verify", "run"})
    EXPECT_THAT(refusalOf({command, file}), ContainsRegex("plan.ir:[0-9]+:3: error: merge_push"));
}

TEST_F(Commands, OptShowsThePlanThatAGpuRunsAndRunRefusesIt) {
  const std::string text = outputOf(Words{"opt", twoTower, "--device", "cuda"} + onCluster(2, 1));
  EXPECT_THAT(text, AllOf(HasSubstr("\ndevice cuda\n"), HasSubstr(" = upload %"),
                          HasSubstr(" = download %"), HasSubstr("fuse_tiles")));
  const std::string file = dir.write("plan.ir", text);
  EXPECT_EQ(outputOf({"opt", file, "--passes", "assign-devices,insert-copies,fuse"}), text);
  EXPECT_THAT(refusalOf({"run", file}), HasSubstr("already lowered for cuda"));
  EXPECT_THAT(refusalOf({"opt", file, "--device", "cpu", "--passes", "fuse"}),
              HasSubstr("already lowered for a GPU"));
}

TEST_F(Commands, ExplainShowsOwnersMemoryAndBytes) {
  const Words explain = Words{"explain", twoTower} + onCluster(2, 2);
  const std::string text = outputOf(explain);
  EXPECT_THAT(text,
              ContainsRegex(R"(items.weight +\[60,6\] +table +servers +sgd, lr 0.5 +servers 0-1)"));
  EXPECT_THAT(text, ContainsRegex("right.weight .* frozen +trainers 0-1"));
  // Each server has 30 rows of 6 floats, and half of the 80 dense floats.
  EXPECT_THAT(text, ContainsRegex("servers 0-1 +880 B"));
  EXPECT_THAT(text, ContainsRegex("pull +320 B"));
  EXPECT_THAT(outputOf(explain + Words{"--dot"}),
              AllOf(testing::StartsWith("digraph"), HasSubstr("\"step.push\", style=dashed")));
}

TEST_F(Commands, InspectListsTheModel) {
  const std::string model = referenceFile("deepfm", "model.onnx");
  const std::string json = outputOf({"inspect", model, "--json"});
  EXPECT_EQ(numberAt(parseJson(json), "ops.ReduceSum"), 4);
  EXPECT_THAT(json, AllOf(HasSubstr(R"({"name":"ids","shape":["batch",5],"dtype":"int64"})"),
                          HasSubstr(R"({"name":"mlp.0.weight","shape":[16,43],"dtype":"float32"})"),
                          HasSubstr(R"("unsupported":[])")));
  EXPECT_THAT(outputOf({"inspect", model}), ContainsRegex(R"(logit +float32 +\[batch, 1\])"));
}

// The files are never regenerated: they stand for what users have stored.
TEST_F(Commands, StoredPlansOfEveryVersionStillTrain) {
  // Version 2 has one table replicated and one on the servers.
  const std::map<std::string, std::string> cases{{"plan-v1.plan", "two_tower"},
                                                 {"plan-v1.ir", "two_tower"},
                                                 {"plan-v2.plan", "deepfm"},
                                                 {"plan-v2.ir", "deepfm"}};
  for (const auto &[plan, name] : cases) {
    const std::string out = dir.path(plan);
    const std::string result = outputOf(
        {"run", sourcePath("tests/fixtures/formats/" + plan), "--json", "--out", out, "--train",
         referenceFile(name, "train.csv"), "--test", referenceFile(name, "test.csv")});
    expectReference(name, weightsIn(out), result);
  }
}

} // namespace
} // namespace shardc::test

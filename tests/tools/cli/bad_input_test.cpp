#include "tests/support/command/command.h"
#include "tests/support/harness/reference.h"
#include "tests/support/harness/small_jobs.h"

#include <filesystem>

namespace shardc::test {
namespace {

class BadInput : public testing::Test {
protected:
  /// The error, which must be the same kind in one process and on a cluster, and be printed once.
  void expectRefusal(const std::string &job, const testing::Matcher<std::string> &message,
                     int status = 2) const {
    for (const Words &cluster :
         {Words{}, onCluster(3, 2), onCluster(3, 2) + Words{"--mode", "async"},
          onCluster(3, 2) + Words{"--mode", "geo"}}) {
      const std::string error =
          refusalOf(Words{"run", job, "--out", dir.path("out")} + cluster, status);
      EXPECT_THAT(error, message);
      EXPECT_EQ(error.find("error: "), error.rfind("error: ")) << error;
      EXPECT_FALSE(std::filesystem::exists(dir.path("out")));
    }
  }

  std::string jobWithModel(const std::string &bytes) const {
    const std::string job = SmallJob().write(dir);
    dir.write("model.ir", bytes);
    return job;
  }

  TempDir dir;
};

TEST_F(BadInput, TruncatedModel) {
  expectRefusal(jobWithModel(readText(referenceFile("deepfm", "model.onnx")).substr(0, 5000)),
                HasSubstr("model.ir"));
}

TEST_F(BadInput, ForeignModel) {
  expectRefusal(jobWithModel("\x89PNG\r\n\x1a\n"), HasSubstr("model.ir"));
}

TEST_F(BadInput, UnsupportedOp) {
  std::string model = readText(referenceFile("deepfm", "model.onnx"));
  for (size_t at = 0; (at = model.find("Relu", at)) != std::string::npos;)
    model.replace(at, 4, "Sinh");
  expectRefusal(jobWithModel(model), HasSubstr("Sinh"));
  EXPECT_THAT(outputOf({"inspect", dir.path("model.ir"), "--json"}),
              HasSubstr(R"("unsupported":["Sinh"])"));
}

TEST_F(BadInput, MistypedJobKey) {
  expectRefusal(SmallJob{.train = "epoch = 2"}.write(dir),
                AllOf(HasSubstr("job.toml:"), HasSubstr("did you mean 'epochs'")));
}

TEST_F(BadInput, MissingColumn) {
  expectRefusal(SmallJob{.rows = "z,label\n1,1\n"}.write(dir),
                AllOf(HasSubstr("rows.csv:1"), HasSubstr("'x'")));
}

TEST_F(BadInput, BadCellInTheLastTrainersShare) {
  expectRefusal(SmallJob{.rows = "x,label\n1,1\n1,1\n1,1\nabc,1\n"}.write(dir),
                AllOf(HasSubstr("rows.csv:5"), HasSubstr("'abc'")));
}

TEST_F(BadInput, IdOutsideItsTable) {
  SmallJob job = lookupJob("from_end");
  job.rows = "id,label\n1,1\n10,1\n";
  expectRefusal(job.write(dir),
                AllOf(HasSubstr("rows.csv:3"), HasSubstr("id 10 "), HasSubstr("'items'")));
}

TEST_F(BadInput, LossThatIsNotFinite) {
  expectRefusal(SmallJob{.rows = "x,label\n1,1\n1,1e30\n", .train = "batch = 1"}.write(dir),
                AllOf(HasSubstr("step 2"), HasSubstr("not finite")), 1);
}

TEST_F(BadInput, BadTestRowKeepsTheTrainedWeights) {
  EXPECT_THAT(refusalOf(Words{"run", SmallJob().write(dir), "--out", dir.path("out"), "--test",
                              dir.write("test.csv", "x,label\n1,1\n1,?\n")} +
                        onCluster(2, 2)),
              HasSubstr("test.csv:3"));
  EXPECT_THAT(weightsIn(dir.path("out")).at("w"), ElementsAre(testing::FloatEq(0.2)));
}

TEST_F(BadInput, EarlierOutputIsNeverLost) {
  const std::string job = SmallJob().write(dir), out = dir.path("out");
  outputOf({"run", job, "--out", out});
  const std::string metrics = readText(out + "/metrics.jsonl");
  EXPECT_THAT(refusalOf({"run", job, "--out", out}), HasSubstr("earlier run"));
  EXPECT_EQ(readText(out + "/metrics.jsonl"), metrics);

  const std::string kept = dir.write("kept.safetensors", "mine");
  EXPECT_THAT(refusalOf({"run", job, "--out", kept}), HasSubstr(kept));
  EXPECT_THAT(refusalOf({"transpile", job, "-o", kept}), HasSubstr("--force"));
  EXPECT_THAT(refusalOf({"export", out, "-o", kept}), HasSubstr("--force"));
  EXPECT_EQ(readText(kept), "mine");
  outputOf({"export", out, "-o", kept, "--force"});
  EXPECT_EQ(readWeights(kept).size(), 1);
}

TEST_F(BadInput, WhatAFailedRunLeftIsKeptAndDoesNotBlockTheNext) {
  dir.write("out/metrics.jsonl", "old");
  dir.write("out/roles.json", "mine");
  outputOf({"run", SmallJob().write(dir), "--out", dir.path("out")});
  EXPECT_EQ(readText(dir.path("out/metrics.jsonl.1")), "old");
  EXPECT_EQ(readText(dir.path("out/roles.json.1")), "mine");
}

TEST_F(BadInput, FeaturesThatDifferFromThoseOfTraining) {
  outputOf({"run", SmallJob{.inputs = R"(x = { columns = ["x"], transform = "log1p" })"}.write(dir),
            "--out", dir.path("out")});
  EXPECT_THAT(refusalOf({"predict", SmallJob().write(dir), "--from", dir.path("out"), "--input",
                         dir.path("rows.csv")}),
              AllOf(HasSubstr("transform = none"), HasSubstr("transform = log1p")));
}

TEST_F(BadInput, FlagsThatCannotAllHold) {
  const std::string job = SmallJob().write(dir), plan = dir.path("plan");
  outputOf(Words{"transpile", job, "-o", plan} + onCluster(2, 1));
  const std::vector<std::pair<Words, std::string>> cases{
      {{}, "no command"},
      {{"rnu", job}, "did you mean 'run'"},
      {{"run"}, "JOB|PLAN"},
      {{"run", dir.path("absent.toml")}, "absent.toml"},
      {{"run", dir.path("model.ir")}, "only a model"},
      {{"run", job, "--sevrers", "2"}, "--sevrers"},
      {{"run", job, "--mode", "snyc"}, "did you mean 'sync'"},
      {{"run", job, "--mode", "local", "--servers", "2"}, "mode local"},
      {{"run", job, "--servers", "0"}, "--servers"},
      {{"run", job, "--servers", "1", "--trainers", "100000"}, "--trainers"},
      {{"run", job, "--steps", "-1"}, "--steps"},
      {{"run", job, "--timeout", "0"}, "--timeout"},
      {{"run", job, "--servers", "2", "--server-endpoints", "127.0.0.1:0"}, "1 endpoint for 2"},
      {{"run", job, "--out", ""}, "--out"},
      {{"predict", job, "--input", job, "--from", ""}, "--from"},
      {{"run", job, "--mode", "allreduce", "--servers", "1"}, "has no servers"},
      {{"run", job, "--servers", "1", "--geo-steps", "4"}, "--mode geo"},
      {{"run", job, "--mode", "geo", "--max-staleness", "1"}, "--mode async"},
      {{"run", plan, "--trainers", "3"}, "2 trainers"},
      {{"verify", job}, "not a plan"},
      {{"eval", job, "--from", dir.path()}, "test files"},
      {{"export", dir.path(), "-o", dir.path("w.safetensors")}, "checkpoint"},
      {{"export", dir.path(), "-o", dir.path("w.pt")}, ".safetensors"},
  };
  for (const auto &[arguments, message] : cases)
    EXPECT_THAT(refusalOf(arguments), HasSubstr(message));
}

} // namespace
} // namespace shardc::test

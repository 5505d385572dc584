#include "tests/support/command/command.h"
#include "tests/support/harness/small_jobs.h"
#include "tests/support/harness/weights.h"

#include <random>

namespace shardc::test {
namespace {

class Tables : public testing::Test {
protected:
  /// One step takes the rows of 3 and of 2^64 - 1 from zero to their labels.
  Tables() {
    job.rows = "id,label\n3,2\n-1,4\n";
    job.optimizer = "rule = 'sgd'\nlr = 1";
    job.train += "\n[tables.items]\nkind = 'hashed'\ninit = { kind = 'zeros' }";
  }

  Words predict(const std::string &file) const {
    return {"predict", file, "--input", dir.write("new.csv", "id\n-1\n3\n9\n")};
  }

  TempDir dir;
  SmallJob job = lookupJob("strict");
  const std::string out = dir.path("out");
};

TEST_F(Tables, HashedRowsPassThroughACheckpointAnExportAndAPlan) {
  const std::string trained = "y\n4\n2\n0\n";
  outputOf(Words{"run", job.write(dir), "--out", out} + onCluster(2, 3));
  EXPECT_EQ(outputOf(predict(job.write(dir)) + Words{"--from", out}), trained);

  outputOf({"export", out, "-o", dir.path("w.safetensors")});
  job.modelKeys = "weights = 'w.safetensors'";
  job.rows = "id,label\n9,8\n5,0\n";
  EXPECT_EQ(outputOf(predict(job.write(dir))), trained);

  const std::string plan = dir.path("plan"), again = dir.path("again");
  outputOf(Words{"transpile", job.write(dir), "-o", plan} + onCluster(1, 2));
  EXPECT_EQ(outputOf(predict(dir.write("plan.ir", outputOf({"opt", plan})))), trained);
  outputOf({"run", plan, "--out", again});
  EXPECT_EQ(outputOf(predict(plan) + Words{"--from", again}), "y\n4\n2\n8\n");
}

TEST_F(Tables, AdmissionAndEvictionGoOnAlikeAfterAResumeOnOtherServers) {
  std::mt19937 random(1);
  job.rows = "id,label\n";
  for (int row = 0; row < 20'000; ++row)
    job.rows += fmt::format("{},{}\n", random() % 6000, random() % 7);
  job.optimizer = "rule = 'ftrl'\nlr = 0.5\nl1 = 0.001";
  job.train = "batch = 1000\n[tables.items]\nkind = 'hashed'\nmax_rows = 2100\nadmit_after = 2\n"
              "init = { kind = 'normal', std = 1 }";
  const Words run{"run", job.write(dir), "--out"};
  outputOf(run + Words{dir.path("whole")} + onCluster(2, 1));
  outputOf(run + Words{out, "--steps", "11"} + onCluster(2, 2));
  outputOf(run + Words{out, "--resume"} + onCluster(2, 3));
  const Weights weights = weightsIn(out);
  EXPECT_EQ(weights.at("items.rows").size(), 2100);
  EXPECT_TRUE(weights == weightsIn(dir.path("whole")));
}

TEST_F(Tables, ExplainGivesAHashedTablesBytesForEachRow) {
  job.optimizer = "rule = 'adagrad'";
  EXPECT_THAT(outputOf(Words{"explain", job.write(dir)} + onCluster(1, 12)),
              AllOf(testing::ContainsRegex(R"(items +\[any\] +hashed table .* servers 0-11)"),
                    HasSubstr("each new row of the hashed table items: 8 B"),
                    Not(HasSubstr("1 row"))));
}

TEST_F(Tables, AModelWithNoWeightsTrainsWithOneWarningButDoesNotPredict) {
  job = lookupJob("from_end");
  const size_t values = job.model.find(" = [");
  job.model.erase(values, job.model.find('\n', values) - values);
  job.inputs = "id = { columns = 'id', hash = true }";
  const std::string file = job.write(dir);
  EXPECT_THAT(refusalOf(predict(file)), HasSubstr("there are no weights for 'items'"));

  const Finished run = shardc(Words{"run", file, "--out", out} + onCluster(2, 2));
  EXPECT_EQ(run.status, 0);
  EXPECT_THAT(run.err, HasSubstr("warning: nothing says how to start 'items'"));
  EXPECT_EQ(run.err.find("warning"), run.err.rfind("warning"));

  outputOf({"export", out, "-o", dir.path("w.safetensors")});
  const std::string trained = outputOf(predict(file) + Words{"--from", out});
  job.modelKeys = "weights = 'w.safetensors'";
  job.train += "\n[tables.items]\ninit = { kind = 'zeros' }";
  EXPECT_EQ(outputOf(predict(job.write(dir))), trained);
}

TEST_F(Tables, AWarningOfNewRowsAsksOnlyForInit) {
  const auto warningsWith = [&](const std::string &tableKeys, const std::string &modelKeys = "") {
    job = lookupJob("from_end");
    job.model = R"(
parameter items : f32[2] = [0, 0]
parameter bias : f32[] = [0]
program @model.forward(%id: i64[B]) {
  %items = read {parameter = items} : f32[2]
  %bias = read {parameter = bias} : f32[]
  %row = lookup %items, %id : f32[B]
  %y = add %row, %bias : f32[B]
  return %y
})";
    job.modelKeys = modelKeys;
    job.train += "\n[tables.items]\n" + tableKeys;
    const Finished finished = shardc({"explain", job.write(dir)});
    EXPECT_EQ(finished.status, 0) << finished.err;
    return finished.err;
  };
  for (const char *keys : {"kind = 'hashed'", "rows = 20"}) {
    EXPECT_THAT(warningsWith(keys), AllOf(HasSubstr("job.toml: warning: nothing says how to draw "
                                                    "new rows of 'items'"),
                                          HasSubstr("`init`"), Not(HasSubstr("`weights`"))));
    EXPECT_EQ(warningsWith(keys + std::string("\ninit = { kind = 'zeros' }")), "");
  }
  EXPECT_EQ(warningsWith("kind = 'hashed'", "frozen = ['items']"), "");
}

TEST_F(Tables, APlanWithoutValuesIsRefusedBeforeAnyRoleStarts) {
  outputOf(Words{"run", lookupJob("strict").write(dir), "--out", out} + onCluster(1, 1));
  EXPECT_THAT(refusalOf({"run", out + "/checkpoint-1/model.plan"}),
              HasSubstr("model.plan: error: the parameter 'items' has no initial values"));
}

} // namespace
} // namespace shardc::test

// Tables that are large enough for their checkpoints to be written while training goes on.
#include "tests/support/command/command.h"
#include "tests/support/harness/reference.h"
#include "tests/support/harness/small_jobs.h"

#include <csignal>
#include <filesystem>

namespace shardc::test {
namespace {

namespace fs = std::filesystem;

/// `items` takes 35 MB. `users` has 4,000 rows after ten steps, and then loses one for each new id.
SmallJob largeJob() {
  SmallJob job{.model = R"(
parameter items : f32[34000,128] init constant {value = 0.01}
parameter users : f32[1,128] init constant {value = 0.02}
program @model.forward(%item: i64[B], %user: i64[B]) {
  %items = read {parameter = items} : f32[34000,128]
  %users = read {parameter = users} : f32[1,128]
  %a = lookup %items, %item : f32[B,128]
  %b = lookup %users, %user : f32[B,128]
  %both = mul %a, %b : f32[B,128]
  %y = reduce_sum %both {axes = [1]} : f32[B]
  return %y
})",
               .rows = "item,user,label\n",
               .optimizer = "rule = 'adagrad'\nlr = 0.01",
               .inputs = "item = { columns = ['item'] }\nuser = { columns = ['user'] }",
               .train = "batch = 400\n[tables.users]\nkind = 'hashed'\nmax_rows = 4000"};
  for (int64_t row = 0; row < 400 * 30; ++row)
    job.rows += fmt::format("{},{},{}\n", row * row % 33'997, row < 4000 ? row : row / 10, row % 3);
  for (int64_t row = 0; row < 400 * 10; ++row)
    job.rows += fmt::format("{},{},{}\n", row % 50, 100'000 + row / 20, row % 3);
  return job;
}

class Background : public testing::Test {
protected:
  Words run(const std::string &out, const Words &cluster) const {
    return Words{"run", job, "--threads", "1", "--json", "--out", dir.path(out)} + cluster;
  }
  std::string folder(const std::string &out, int step) const {
    return dir.path(fmt::format("{}/checkpoint-{}", out, step));
  }

  TempDir dir;
  std::string job = largeJob().write(dir);
};

TEST_F(Background, EveryCheckpointHoldsItsOwnStepInEveryMode) {
  for (const Words &cluster :
       {Words{}, onCluster(2, 2), Words{"--mode", "sharded", "--trainers", "2"},
        Words{"--mode", "allreduce", "--trainers", "2"}, Words{"--mode", "async"} + onCluster(1, 1),
        Words{"--mode", "geo", "--geo-steps", "5"} + onCluster(1, 1)}) {
    SCOPED_TRACE(testing::PrintToString(cluster));
    outputOf(run("often", cluster) + Words{"--checkpoint-every", "5", "--keep-checkpoints", "9"});
    for (const int step : {10, 35}) {
      outputOf(run("once", cluster) + Words{"--steps", std::to_string(step)});
      EXPECT_TRUE(weightsIn(folder("often", step)) == weightsIn(dir.path("once"))) << step;
      fs::remove_all(dir.path("once"));
    }
    EXPECT_THAT(readText(folder("often", 35) + "/manifest.json"), HasSubstr("\"layer\""));
    fs::remove_all(dir.path("often"));
  }
}

TEST_F(Background, AKillWhileOneIsWrittenCostsNoBit) {
  const Words often = onCluster(2, 2) + Words{"--checkpoint-every", "5"};
  {
    Command victim(run("killed", often));
    ASSERT_TRUE(eventually(
        [&] { return fs::exists(folder("killed", 15)) || fs::exists(folder("killed", 40)); }));
    ::kill(-victim.pid(), SIGKILL);
    victim.wait();
  }
  outputOf(run("killed", onCluster(2, 1)) + Words{"--resume"});
  outputOf(run("calm", onCluster(2, 1)));
  EXPECT_TRUE(weightsIn(dir.path("killed")) == weightsIn(dir.path("calm")));
}

TEST_F(Background, ALossThatIsNotFiniteWaitsForTheOneBeingWritten) {
  SmallJob spoilt = largeJob();
  // Either trainer may get the row, in step 11.
  for (const int row : {4010, 4390}) {
    spoilt.rows = "item,user,label\n";
    for (int index = 0; index < 6000; ++index)
      spoilt.rows += fmt::format("{0},{0},{1}\n", index, index == row ? "1e30" : "1");
    job = spoilt.write(dir);
    for (const Words &cluster : {Words{}, onCluster(2, 2)}) {
      EXPECT_THAT(Command(run("out", cluster) + Words{"--checkpoint-every", "10"}).wait().err,
                  HasSubstr("step 11"));
      EXPECT_TRUE(fs::exists(folder("out", 10) + "/manifest.json"));
      fs::remove_all(dir.path("out"));
    }
  }
}

TEST_F(Background, AFullDiskIsNamedAndTheLastCheckpointStaysWhole) {
  outputOf(run("full", {}) + Words{"--steps", "5"});
  const Weights saved = weightsIn(dir.path("full"));
  for (const Words &cluster : {Words{}, onCluster(2, 2)}) {
    const Finished finished =
        Command(run("full", cluster) + Words{"--resume", "--checkpoint-every", "5"}, {},
                {"prlimit", "--fsize=8000000"})
            .wait();
    EXPECT_EQ(finished.status, 1);
    EXPECT_THAT(finished.err, AllOf(HasSubstr("checkpoint-10/"), HasSubstr("ulimit -f")));
    EXPECT_TRUE(weightsIn(dir.path("full")) == saved);
  }
}

} // namespace
} // namespace shardc::test

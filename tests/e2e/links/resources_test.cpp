// What the system limits, and files that change under a running command.
#include "tests/support/command/command.h"
#include "tests/support/harness/reference.h"
#include "tests/support/harness/small_jobs.h"

#include <csignal>
#include <filesystem>
#include <fstream>

namespace shardc::test {
namespace {

class Resources : public testing::Test {
protected:
  /// `limit` is a flag of prlimit(1).
  static Finished under(const std::string &limit, const Words &arguments) {
    return Command(arguments, {}, {"prlimit", "--stack=8388608", limit}).wait();
  }

  static std::string failureUnder(const std::string &limit, const Words &arguments) {
    const Finished finished = under(limit, arguments);
    EXPECT_EQ(finished.status, 1) << finished.err;
    EXPECT_THAT(finished.err, AllOf(HasSubstr("\nfix: "), Not(HasSubstr("bug"))));
    return finished.err;
  }

  /// Predicts the square of a table's row. `values` ends the table's declaration.
  static SmallJob tableJob(const std::string &values) {
    return {.model = "parameter table : " + values + R"(
program @model.forward(%id: i64[B]) {
  %t = read {parameter = table} : f32[100000]
  %r = lookup %t, %id : f32[B]
  %y = mul %r, %r : f32[B]
  return %y
})",
            .rows = "id,label\n99999,1\n",
            .inputs = "id = { columns = ['id'] }"};
  }

  TempDir dir;
};

TEST_F(Resources, AFileOverTheSizeLimitIsNamedAndNotLeftBehind) {
  const std::string job = tableJob("f32[100000] init constant {value = 0.5}").write(dir);
  for (const Words &cluster : {Words{}, onCluster(2, 1)}) {
    std::filesystem::remove_all(dir.path("out"));
    EXPECT_THAT(
        failureUnder("--fsize=100000", Words{"run", job, "--out", dir.path("out")} + cluster),
        AllOf(HasSubstr(".safetensors"), HasSubstr("`ulimit -f` allows 100000 bytes")));
  }
  outputOf({"run", job, "--out", dir.path("whole")});
  const TempDir exports;
  EXPECT_THAT(
      failureUnder("--fsize=100000", {"export", dir.path("whole"), "-o", exports.path("a.onnx")}),
      HasSubstr("ulimit -f"));
  EXPECT_TRUE(std::filesystem::is_empty(exports.path()));
}

TEST_F(Resources, TheRolesMayOutnumberTheSoftLimitOnOpenFilesButNotTheHardOne) {
  const Words run = Words{"run", SmallJob().write(dir)} + onCluster(20, 1);
  const Finished finished = under("--nofile=16:", run);
  EXPECT_EQ(finished.status, 0) << finished.err;
  EXPECT_THAT(failureUnder("--nofile=16", run), HasSubstr("`ulimit -Hn`"));
}

class MemoryLimit : public Resources {
protected:
  void SetUp() override {
    if (under("--as=2000000000", {"--version"}).status != 0)
      GTEST_SKIP() << "this build cannot start under a limit on memory, as with a sanitizer";
  }
};

TEST_F(MemoryLimit, ThreadsThatDoNotFitAreAnError) {
  const Words run{"run", SmallJob().write(dir), "--threads", "1024"};
  for (const Words &cluster : {Words{}, onCluster(1, 1)})
    EXPECT_THAT(failureUnder("--as=2048000000", run + cluster),
                AllOf(HasSubstr("cannot start a thread, under `ulimit -v 2000000`"),
                      HasSubstr("--threads")));
}

TEST_F(MemoryLimit, AJobFinishesOrNamesTheLimit) {
  const Words run{"run", SmallJob().write(dir), "--threads", "2"};
  for (const int megabytes : {80, 100, 120, 150, 200, 300})
    for (const Words &cluster : {Words{}, onCluster(2, 1), Words{"--trainers", "2"}}) {
      const Finished finished = under(fmt::format("--as={}", megabytes << 20), run + cluster);
      if (finished.status != 0) {
        EXPECT_EQ(finished.status, 1) << finished.err;
        EXPECT_THAT(finished.err, AllOf(HasSubstr(fmt::format("`ulimit -v {}`", megabytes << 10)),
                                        Not(HasSubstr("pure virtual"))));
      }
    }
}

TEST_F(MemoryLimit, AHashedTableThatOutgrowsItNamesMaxRows) {
  SmallJob job{.model = R"(
parameter wide : f32[2,65536] init constant {value = 0}
program @model.forward(%id: i64[B]) {
  %t = read {parameter = wide} : f32[2,65536]
  %r = lookup %t, %id : f32[B,65536]
  %y = reduce_sum %r {axes = [1]} : f32[B]
  return %y
})",
               .rows = "id,label\n",
               .inputs = "id = { columns = ['id'] }",
               .train = "batch = 16\n[tables.wide]\nkind = 'hashed'"};
  for (int id = 0; id < 8192; ++id)
    job.rows += fmt::format("{},0\n", id);
  const Words run{"run", job.write(dir), "--threads", "1"};
  for (const Words &cluster : {Words{}, onCluster(1, 1)})
    EXPECT_THAT(failureUnder("--as=800000000", run + cluster),
                AllOf(HasSubstr("'wide'"), HasSubstr("`max_rows`")));
  job.train += "\nmax_rows = 256";
  job.write(dir);
  const Finished bounded = under("--as=800000000", run + Words{"--steps", "64"});
  EXPECT_EQ(bounded.status, 0) << bounded.err;
}

/// A plan with 400 kB of initial values, whose job runs until it is disturbed.
class MappedPlan : public Resources {
protected:
  MappedPlan() {
    std::string values = "f32[100000] = [0.5";
    for (int row = 1; row < 100'000; ++row)
      values += ", 0.5";
    SmallJob job = tableJob(values + "]");
    job.train = "epochs = 1_000_000_000";
    outputOf(Words{"transpile", job.write(dir), "-o", plan} + onCluster(1, 1));
  }

  /// What the job prints when its server is killed after this has happened to the plan.
  std::string errorAfter(const std::function<void()> &change) const {
    std::filesystem::remove_all(dir.path("out"));
    Command job({"run", plan, "--threads", "1", "--max-restarts", "1", "--out", dir.path("out")});
    EXPECT_TRUE(eventually([&] { return std::filesystem::exists(dir.path("out/metrics.jsonl")); }));
    change();
    const llvm::json::Value roles = parseJson(readText(dir.path("out/roles.json")));
    ::kill(static_cast<pid_t>(numberAt(roles.getAsArray()->front(), "pid")), SIGKILL);
    const Finished finished = job.wait();
    EXPECT_EQ(finished.status, 1);
    return finished.err;
  }

  std::string plan = dir.path("job.plan");
};

TEST_F(MappedPlan, ThatIsCutShortBeforeARestartIsNamed) {
  EXPECT_THAT(errorAfter([&] { std::filesystem::resize_file(plan, 100); }),
              HasSubstr("job.plan: error: this file was cut short"));
}

TEST_F(MappedPlan, ThatIsWrittenOverBeforeARestartIsNotTrainedFrom) {
  EXPECT_THAT(errorAfter([&] { std::fstream(plan).seekp(200'000) << "other weights"; }),
              HasSubstr("job.plan: error: this file was written to"));
}

} // namespace
} // namespace shardc::test

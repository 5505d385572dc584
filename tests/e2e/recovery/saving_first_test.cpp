// Whatever ends a run while its weights are sound saves them first.
#include "runtime/checkpoint/checkpoint.h"
#include "tests/e2e/recovery/runs.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <thread>

namespace shardc::test {
namespace {

namespace fs = std::filesystem;

class SavingFirst : public Runs {
protected:
  int64_t savedStep() const {
    return runtime::Checkpoint::openNewest(dir.path("out")).position().step;
  }

  void useEndlessJob() { job = statefulJob(/*steps=*/25, /*epochs=*/100'000'000).write(dir); }
  bool startsTraining() const {
    return eventually([&] { return fs::exists(dir.path("out/metrics.jsonl")); });
  }

  void addValidFile(const std::string &rows) const {
    dir.write("valid.csv", rows);
    std::string text = readText(job);
    dir.write("job.toml", text.insert(text.find("train = ["), "valid = 'valid.csv'\n"));
  }

  /// A few steps after the checkpoint, the run must be where one that never stopped is.
  void expectToGoOnUndisturbed(const std::string &mode) const {
    constexpr int kBeyondAnyLead = 30;
    const Words further =
        inMode(mode) + Words{"--steps", std::to_string(savedStep() + kBeyondAnyLead)};
    const auto resumed = parseJson(outputOf(run("out") + further + Words{"--resume"}));
    const auto straight = parseJson(outputOf(run("straight") + further));
    EXPECT_EQ(numberAt(resumed, "examples"), numberAt(straight, "examples"));
    if (mode != "async" && mode != "geo") {
      EXPECT_EQ(weightsOf("out"), weightsOf("straight"));
    }
  }
};

class SavingFirstInMode : public SavingFirst, public testing::WithParamInterface<std::string> {
protected:
  static Words cluster() { return inMode(GetParam()); }
  Finished resume() const { return shardc(run("out") + cluster() + Words{"--resume"}); }

  void expectSaveOn(int signal, const char *name, bool reachesGroup) {
    useEndlessJob();
    Command command(run("out") + cluster());
    ASSERT_TRUE(startsTraining());
    ::kill(reachesGroup ? -command.pid() : command.pid(), signal);
    const Finished stopped = command.wait();
    EXPECT_EQ(stopped.status, 1);
    EXPECT_THAT(stopped.err, HasSubstr(fmt::format("{} after step {},", name, savedStep())));
    EXPECT_FALSE(fs::exists(dir.path("out/roles.json")));
    expectToGoOnUndisturbed(GetParam());
  }
};

TEST_P(SavingFirstInMode, OnSigterm) { expectSaveOn(SIGTERM, "SIGTERM", /*reachesGroup=*/false); }
TEST_P(SavingFirstInMode, OnCtrlC) { expectSaveOn(SIGINT, "SIGINT", /*reachesGroup=*/true); }

TEST_P(SavingFirstInMode, OnAnIdOutOfRangeLateInTheData) {
  const std::string rows = readText(dir.path("rows.csv"));
  std::string spoilt = rows;
  spoilt[rows.find('\n', rows.size() * 3 / 4) + 1] = '9';
  dir.write("rows.csv", spoilt);
  EXPECT_THAT(refusalOf(run("out") + cluster()),
              AllOf(HasSubstr("rows.csv:"), HasSubstr("id 9"), HasSubstr("--resume goes on")));
  EXPECT_GE(savedStep(), 15);
  dir.write("rows.csv", rows);
  const Finished finished = resume();
  ASSERT_EQ(finished.status, 0) << finished.err;
  EXPECT_EQ(numberAt(parseJson(finished.out), "examples"), kExamples);
  outputOf(run("straight") + cluster());
  if (GetParam() != "async" && GetParam() != "geo") {
    EXPECT_EQ(weightsOf("out"), weightsOf("straight"));
  }
}

// The gradients need no value of the loss, and are large enough to be sent as early as can be.
TEST_P(SavingFirstInMode, OnALabelOutOfRangeInAModelWhoseMessagesOverlapItsWork) {
  SmallJob wide{.model = R"(
parameter items : f32[600,256] init normal {mean = 0, std = 0.1}
parameter top : f32[256,256] init normal {mean = 0, std = 0.01}
program @model.forward(%id: i64[B]) {
  %items = read {parameter = items} : f32[600,256]
  %top = read {parameter = top} : f32[256,256]
  %rows = lookup %items, %id : f32[B,256]
  %mixed = matmul %rows, %top : f32[B,256]
  %y = reduce_sum %mixed {axes = [1]} : f32[B]
  %side = reduce_sum %rows {axes = [1]} : f32[B]
  return %y, %side
})",
                .rows = "id,label,other\n",
                .inputs = "id = { columns = ['id'] }\nother = { columns = ['other'] }",
                .train = "batch = 900\n[[stage]]\nname = 'a'\nrank = 1\noutputs = ['rows']\n"
                         "[[stage]]\nname = 'b'\nrank = 0"};
  wide.loss = "kind = 'mse'\noutput = 'y'\n"
              "[[loss]]\nkind = 'bce_with_logits'\noutput = 'side'\nlabel = 'other'";
  for (int row = 0; row < 1800; ++row)
    wide.rows += fmt::format("{},{},{}\n", row % 600, row % 2, row == 1700 ? 2 : 1);
  std::string text = readText(wide.write(dir));
  job = dir.write("job.toml", text.replace(text.find("[loss]"), 6, "[[loss]]"));
  EXPECT_THAT(refusalOf(run("out") + cluster()),
              AllOf(HasSubstr("rows.csv:1702"), HasSubstr("--resume goes on")));
  EXPECT_EQ(savedStep(), 1);
}

TEST_P(SavingFirstInMode, OnAnEmptyCellInTheLastValidRow) {
  const std::string rows = readText(dir.path("rows.csv"));
  addValidFile(rows + "1,1,,1\n");
  EXPECT_THAT(refusalOf(run("out") + cluster()), HasSubstr("valid.csv:199"));
  EXPECT_EQ(savedStep(), 25);
  dir.write("valid.csv", rows);
  expectUndisturbed("out", resume(), GetParam());
  EXPECT_THAT(readText(dir.path("out/metrics.jsonl")), HasSubstr(R"({"step":25,"valid")"));
}

TEST_P(SavingFirstInMode, AndByTheClock) {
  useEndlessJob();
  {
    const Command killed(run("out") + cluster() +
                         Words{"--checkpoint-every", "0.05s", "--keep-checkpoints", "1000"});
    ASSERT_TRUE(eventually([&] { return fs::exists(dir.path("out")); }));
    ASSERT_TRUE(eventually([&] { return runtime::checkpointSteps(dir.path("out")).size() > 2; }));
  }
  expectToGoOnUndisturbed(GetParam());
}

INSTANTIATE_TEST_SUITE_P(Modes, SavingFirstInMode,
                         testing::Values("local", "sync", "async", "geo", "allreduce", "hybrid",
                                         "sharded", "staged"),
                         [](const auto &info) { return info.param; });

TEST_F(SavingFirst, OnAHangUp) {
  useEndlessJob();
  for (const char *mode : {"local", "sync"}) {
    fs::remove_all(dir.path("out"));
    Command command(run("out") + inMode(mode));
    ASSERT_TRUE(startsTraining());
    ::kill(-command.pid(), SIGHUP);
    const std::string err = command.wait().err;
    EXPECT_THAT(err, HasSubstr(fmt::format("SIGHUP after step {},", savedStep())));
  }
}

TEST_F(SavingFirst, OnAFullDiskThatHitsOnlyTheMetrics) {
  for (const std::string mode : {"local", "hybrid"}) {
    fs::remove_all(dir.path("undisturbed"));
    outputOf(run(mode) + inMode(mode) + Words{"--steps", "10"});
    const Words resume = run(mode) + inMode(mode) + Words{"--resume"};
    fs::remove(dir.path(mode + "/metrics.jsonl"));
    fs::create_symlink("/dev/full", dir.path(mode + "/metrics.jsonl"));
    EXPECT_THAT(refusalOf(resume, 1), AllOf(HasSubstr("metrics.jsonl"), HasSubstr("No space")));
    EXPECT_GE(runtime::checkpointSteps(dir.path(mode)).back(), 25);
    fs::remove(dir.path(mode + "/metrics.jsonl"));
    outputOf(resume);
    outputOf(run("undisturbed") + inMode(mode));
    EXPECT_EQ(weightsOf(mode), weightsOf("undisturbed"));
  }
}

TEST_F(SavingFirst, OnAValidRowThatGivesNoFiniteLoss) {
  addValidFile("item,user,x,label\n1,1,1,1\n1,1,1,1e30\n");
  EXPECT_THAT(refusalOf(run("out") + inMode("sync"), 1), HasSubstr("valid.csv:3"));
  EXPECT_EQ(savedStep(), 25);
}

TEST_F(SavingFirst, WithoutWaitingForAValidationToEnd) {
  std::string rows = "item,user,x,label\n";
  for (int row = 0; row < 2'000'000; ++row)
    rows += "1,1,1,1\n";
  addValidFile(rows);
  Command command(run("out") + inMode("sync"));
  // The first line of the metrics ends the epoch.
  ASSERT_TRUE(startsTraining());
  ::kill(command.pid(), SIGTERM);
  EXPECT_THAT(command.wait().err, HasSubstr("SIGTERM after step 25,"));
  EXPECT_THAT(readText(dir.path("out/metrics.jsonl")), Not(HasSubstr("valid")));
}

TEST_F(SavingFirst, TrainersThatWereAheadOfABadRowRepeatNoRowAndNeedTheirCluster) {
  // The last row of the first batch of 8 that has it is trainer 1's, so trainer 0 goes past it.
  SmallJob counting = countingJob(/*rows=*/400, /*epochs=*/1);
  const std::string rows = counting.rows;
  counting.rows[rows.find('\n') + 1 + size_t{2} * (8 * 20 + 7)] = 'x';
  // With the least lead, trainer 0 stops right behind the bad row.
  for (const char *staleness : {"0", "1", "3"}) {
    fs::remove_all(dir.path("out"));
    job = counting.write(dir);
    const Words cluster = Words{"--mode", "async", "--max-staleness", staleness} + onCluster(2, 1);
    EXPECT_THAT(refusalOf(run("out") + cluster), HasSubstr("rows.csv:169"));
    EXPECT_EQ(savedStep(), 20);
    dir.write("rows.csv", rows);
    if (weightsOf("out").at("w").at(0) < -8 * 20) {
      EXPECT_THAT(refusalOf(run("out") + Words{"--resume"}),
                  HasSubstr("--mode async --trainers 2"));
    }
    outputOf(run("out") + cluster + Words{"--resume"});
    EXPECT_THAT(weightsOf("out").at("w"), ElementsAre(-400));
  }
}

TEST_F(SavingFirst, WeightsThatAreNotFiniteNeverReplaceAGoodCheckpoint) {
  // The loss of step 2 is finite, but its update is not. Then comes a bad row.
  job = SmallJob{.rows = "x,label\n0,0\n1e19,1e19\n1,x\n",
                 .optimizer = "rule = 'sgd'\nlr = 100",
                 .train = "batch = 1"}
            .write(dir);
  outputOf(run("out") + Words{"--steps", "1", "--keep-checkpoints", "1"});
  EXPECT_THAT(refusalOf(run("out") + Words{"--resume"}),
              AllOf(HasSubstr("rows.csv:4"), HasSubstr("not finite")));
  EXPECT_THAT(runtime::checkpointSteps(dir.path("out")), ElementsAre(1));
}

TEST_F(SavingFirst, ASecondSigintEndsTheJobAtOnce) {
  for (const std::string mode : {"local", "sync"}) {
    // Trainer 0 hangs at the gate, and so can save nothing.
    prepareGate(mode, inMode(mode));
    Command command(run(mode) + inMode(mode) + Words{"--resume", "--checkpoint-every", "20"});
    ASSERT_TRUE(reachesCheckpoint(mode, 20));
    ::kill(-command.pid(), SIGINT);
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
    ::kill(-command.pid(), SIGINT);
    EXPECT_NE(command.wait().status, 0);
  }
}

TEST_F(SavingFirst, AClosedStandardErrorCostsNothing) {
  for (const std::string mode : {"local", "sync"}) {
    fs::remove_all(dir.path("undisturbed"));
    Command command(run(mode) + inMode(mode) + Words{"--checkpoint-every", "7"}, {},
                    {"sh", "-c", R"(exec "$0" "$@" 2>&- <&-)"});
    expectUndisturbed(mode, command.wait(), mode);
  }
}

class AsPid1 : public SavingFirst {
protected:
  void SetUp() override {
    if (Command({"--version"}, {}, inNamespace()).wait().status != 0)
      GTEST_SKIP() << "this machine lets the test make no PID namespace";
  }

  static Words inNamespace() { return {"unshare", "--user", "--map-root-user", "--pid", "--fork"}; }
  static pid_t childOf(const Command &unshare) {
    pid_t child = 0;
    if (!(std::ifstream(fmt::format("/proc/{0}/task/{0}/children", unshare.pid())) >> child))
      throw failure("unshare", "it has no child");
    return child;
  }
};

TEST_F(AsPid1, ASignalBeforeTheFirstStepEndsTheProcess) {
  const std::string pipe = dir.path("slow.toml");
  ASSERT_EQ(::mkfifo(pipe.c_str(), 0600), 0);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP, SIGQUIT}) {
    Command command({"run", pipe, "--out", dir.path("out")}, {}, inNamespace());
    // This succeeds once the command has begun to read its job.
    int writer = -1;
    ASSERT_TRUE(eventually(
        [&] { return (writer = ::open(pipe.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC)) >= 0; }));
    ::kill(childOf(command), signal);
    EXPECT_EQ(command.wait().status, 128 + signal);
    ::close(writer);
  }
}

TEST_F(AsPid1, SigtermInTrainingSavesFirst) {
  useEndlessJob();
  for (const char *mode : {"local", "sync"}) {
    fs::remove_all(dir.path("out"));
    Command command(run("out") + inMode(mode), {}, inNamespace());
    ASSERT_TRUE(startsTraining());
    ::kill(childOf(command), SIGTERM);
    const std::string err = command.wait().err;
    EXPECT_THAT(err, HasSubstr(fmt::format("SIGTERM after step {},", savedStep())));
  }
}

} // namespace
} // namespace shardc::test

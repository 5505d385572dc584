// The library as another program uses it: from threads, with values, and with its own output.
#include "ir/job/job_file.h"
#include "runtime/checkpoint/checkpoint.h"
#include "tests/support/command/command.h"
#include "tests/support/harness/reference.h"
#include "tests/support/harness/stateful_jobs.h"
#include "tools/driver/driver.h"

#include <llvm/ADT/ScopeExit.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <future>

namespace shardc::test {
namespace {

using namespace runtime;
using testing::Contains;
using testing::Field;
using testing::VariantWith;
using tools::TrainOptions;

constexpr tools::ClusterOptions kTwoAndOne{.trainers = 2, .servers = 1};

/// The handlers and the blocked signals, the limit on open files, and the open descriptors.
std::string processState() {
  std::string state;
  std::ifstream status("/proc/thread-self/status");
  for (std::string line; std::getline(status, line);)
    if (line.starts_with("SigBlk") || line.starts_with("SigIgn"))
      state += line;
  for (int signal = 1; signal <= SIGSYS; ++signal) {
    struct sigaction action{};
    ::sigaction(signal, nullptr, &action);
    state += action.sa_handler == SIG_DFL ? '.' : 'h';
  }
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  return fmt::format("{} {} {}", state, files.rlim_cur,
                     std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {}));
}

/// Every test also checks that its calls print nothing and leave nothing behind in the process.
class Driver : public testing::Test {
protected:
  void SetUp() override {
    testing::internal::CaptureStdout();
    testing::internal::CaptureStderr();
    stateBefore_ = processState();
  }

  void TearDown() override {
    const std::string stateAfter = processState();
    const std::string out = testing::internal::GetCapturedStdout();
    EXPECT_EQ(testing::internal::GetCapturedStderr() + out, "");
    EXPECT_EQ(stateAfter, stateBefore_);
    EXPECT_EQ(::waitpid(-1, nullptr, WNOHANG), -1) << "a role was left behind";
  }

  TrainOptions into(const std::string &out, const tools::ClusterOptions &cluster = {}) const {
    return {.cluster = cluster,
            .device = {.threads = 1},
            .checkpoints = {.out = dir.path(out)},
            .executable = SHARDC_BINARY};
  }

  EventListener recorder() {
    return [this](const RunEvent &event) { events.push_back(event); };
  }

  std::string endlessJob() const { return SmallJob{.train = "epochs = 100_000_000"}.write(dir); }

  pid_t pidOfServer() const {
    const llvm::json::Value roles = parseJson(readText(dir.path("out/roles.json")));
    return static_cast<pid_t>(numberAt(roles.getAsArray()->front(), "pid"));
  }

  TempDir dir;
  std::vector<RunEvent> events;

private:
  std::string stateBefore_;
};

TEST_F(Driver, TrainsSeveralJobsAtOnceFromTheCallersThreads) {
  const auto start = [&](const char *name, const char *out, tools::ClusterOptions cluster) {
    return std::async(std::launch::async, [=, this] {
      return toJson(tools::train(referenceFile(name), into(out, cluster)).value());
    });
  };
  auto first = start("deepfm", "a", kTwoAndOne), second = start("two_tower", "b", {.trainers = 2}),
       third = start("deepfm", "c", {}), fourth = start("two_tower", "d", {});
  const std::array results{first.get(), second.get(), third.get(), fourth.get()};
  expectReference("deepfm", weightsIn(dir.path("a")), results[0]);
  expectReference("two_tower", weightsIn(dir.path("b")), results[1]);
  expectReference("deepfm", weightsIn(dir.path("c")), results[2]);
  expectReference("two_tower", weightsIn(dir.path("d")), results[3]);
}

TEST_F(Driver, TakesAJobFromCodeThroughEveryCall) {
  SmallJob{.rows = "x,label\n1,2\n"}.write(dir);
  const ir::Job job{.model = {.file = dir.path("model.ir")},
                    .losses = {{.kind = ir::LossKind::Mse}},
                    .optimizer =
                        ir::OptimizerSpec{.dense = {.rule = "sgd", .settings = {{"lr", 0.125}}}},
                    .data = {.train = {dir.path("rows.csv")},
                             .inputs = {{.name = "x", .columns = {"x"}},
                                        {.name = "label", .columns = {"label"}}}}};
  const ir::Module plan = tools::compile(job, kTwoAndOne);
  EXPECT_EQ(plan.cluster.mode, ir::Mode::Sync);
  EXPECT_EQ(tools::train(plan, into("out")).value().trainLoss, 4);

  const tools::ScoringOptions scoring{.from = dir.path("out"),
                                      .inputs = {dir.write("new.csv", "x,label\n2,1\n4,0\n")}};
  EXPECT_EQ(tools::evaluate(job, scoring).loss, 2);
  std::vector<float> scores;
  EXPECT_EQ(tools::predict(plan, scoring,
                           [&](const Predictions &batch) { scores = batch.outputs.at(0).floats; }),
            2);
  EXPECT_THAT(scores, ElementsAre(1, 2));
  const tools::ExportResult exported = tools::exportModel(
      dir.path("out"), {.path = dir.path("m.onnx"), .format = tools::ExportFormat::Onnx});
  EXPECT_EQ(exported.step, 1);
  EXPECT_EQ(exported.featuresFile, dir.path("m.features.json"));
}

TEST_F(Driver, RefusesBadValuesBeforeAnyRoleStarts) {
  ir::Job job = ir::readJob(SmallJob().write(dir));
  EXPECT_THAT(errorOf([&] { tools::compile(job, {.trainers = 0}); }), HasSubstr("--trainers"));
  EXPECT_THAT(errorOf([&] { tools::train(job, {.network = {.timeout = Seconds(0)}}); }),
              HasSubstr("--timeout"));
  job.train.batch = 0;
  EXPECT_THAT(errorOf([&] { tools::train(job); }), HasSubstr("'train.batch' must be"));
}

TEST_F(Driver, NamesAnExecutableThatCannotRun) {
  TrainOptions options = into("out", kTwoAndOne);
  options.executable = dir.path("absent");
  EXPECT_THAT(errorOf([&] { tools::train(SmallJob().write(dir), options); }, Fault::Failure),
              HasSubstr("absent: error: cannot run this as a role"));
}

TEST_F(Driver, OtherTrainingFilesBecomePartOfTheStoredJob) {
  TrainOptions options = into("out");
  options.train = {std::filesystem::relative(dir.write("other.csv", "x,label\n1,1\n1,2\n"))};
  EXPECT_EQ(tools::train(SmallJob().write(dir), options).value().examples, 2);
  const ir::Job stored = Checkpoint::open(dir.path("out")).plan().job.value();
  EXPECT_TRUE(std::filesystem::equivalent(stored.data.train.at(0), dir.path("other.csv")));
  EXPECT_EQ(stored.data.place, dir.path("job.toml:9"));
}

TEST_F(Driver, AWarningOfASpawnedRoleIsAnEventWithItsPlace) {
  ir::Job job = ir::readJob(SmallJob().write(dir));
  job.data.shard = ir::ShardBy::Files;
  tools::train(job, into("out", kTwoAndOne), recorder());
  EXPECT_THAT(events, Contains(VariantWith<Diagnostic>(
                                   AllOf(Field(&Diagnostic::place, dir.path("job.toml:9")),
                                         Field(&Diagnostic::text, HasSubstr("nothing to do")))))
                          .Times(1));
}

TEST_F(Driver, ASkippedRowIsReportedOnceThoughSeveralProcessesReadIt) {
  ir::Job job = ir::readJob(SmallJob{.rows = "x,label\n1,1\nbad,1\n3,1\n"}.write(dir));
  job.data.onBadRow = ir::OnBadRow::Skip;
  job.data.inputs.back().transform = ir::Transform::Standardize;
  tools::train(job, into("out", kTwoAndOne), recorder());
  EXPECT_THAT(events,
              Contains(VariantWith<Diagnostic>(Field(&Diagnostic::place, dir.path("rows.csv:3"))))
                  .Times(1));
}

TEST_F(Driver, EventsTellTheCourseOfARunAndAreJson) {
  ir::Job job = ir::readJob(SmallJob{.train = "epochs = 2"}.write(dir));
  job.data.valid = job.data.train;
  for (const tools::ClusterOptions &cluster : {tools::ClusterOptions(), kTwoAndOne}) {
    Words course;
    tools::train(job, into(cluster.servers ? "a" : "b", cluster), [&](const RunEvent &event) {
      const llvm::json::Value json = parseJson(toJson(event));
      course.push_back(fmt::format("{} {}", json.getAsObject()->getString("event").value().str(),
                                   static_cast<int>(numberAt(json, "step"))));
    });
    EXPECT_THAT(course, ElementsAre("progress 1", "validated 1", "progress 2", "validated 2",
                                    "steps_ended 2"));
  }
}

TEST_F(Driver, ARunThatIsAskedToStopSavesAndResumesToTheSameBits) {
  const std::string job = statefulJob(/*steps=*/25, /*epochs=*/100'000).write(dir);
  for (const tools::ClusterOptions &cluster : {tools::ClusterOptions(), kTwoAndOne}) {
    const std::string name = cluster.servers ? "a" : "b";
    StopRequest stop;
    TrainOptions options = into(name, cluster);
    options.stop = &stop;
    try {
      tools::train(job, options, [&](const RunEvent &event) {
        if (std::holds_alternative<Progress>(event))
          stop.ask();
      });
      FAIL() << "the run did not stop";
    } catch (const tools::UnfinishedRun &run) {
      EXPECT_THAT(run.cause(), HasSubstr("stopped by its caller"));
      EXPECT_THAT(checkpointSteps(dir.path(name)), ElementsAre(run.savedStep()));
      options.steps = run.savedStep() + 5;
    }
    options.stop = nullptr;
    options.checkpoints.resume = true;
    tools::train(job, options);
    options.checkpoints = {.out = dir.path("whole " + name)};
    tools::train(job, options);
    EXPECT_EQ(weightsIn(dir.path(name)), weightsIn(options.checkpoints.out));
  }
}

TEST_F(Driver, ARunWithNoFolderStopsToo) {
  for (const tools::ClusterOptions &cluster : {tools::ClusterOptions(), kTwoAndOne}) {
    StopRequest stop;
    const TrainOptions options{.cluster = cluster, .stop = &stop, .executable = SHARDC_BINARY};
    const auto run = [&] {
      tools::train(endlessJob(), options, [&](const RunEvent &) { stop.ask(); });
    };
    EXPECT_THAT(errorOf(run, Fault::Failure), HasSubstr("stopped by its caller"));
  }
}

TEST_F(Driver, RestartsALostRoleThoughTheCallerIgnoresItsChildren) {
  std::signal(SIGCHLD, SIG_IGN);
  const auto restore = llvm::make_scope_exit([] { std::signal(SIGCHLD, SIG_DFL); });
  StopRequest stop;
  TrainOptions options = into("out", kTwoAndOne);
  options.maxRestarts = 1;
  options.stop = &stop;
  bool hasKilled = false;
  const auto disturb = [&](const RunEvent &event) {
    events.push_back(event);
    if (std::holds_alternative<Progress>(event) && !std::exchange(hasKilled, true))
      ::kill(pidOfServer(), SIGKILL);
    if (std::holds_alternative<Restarted>(event))
      stop.ask();
  };
  EXPECT_THAT(errorOf([&] { tools::train(endlessJob(), options, disturb); }, Fault::Failure),
              AllOf(HasSubstr("stopped by its caller"), HasSubstr("server 0: note: ")));
  EXPECT_THAT(events, Contains(VariantWith<Restarted>(Field(&Restarted::restarts, 1))));
}

TEST_F(Driver, ARolesCommandLineHoldsNoSecretAndItKeepsNoInitialValues) {
  StopRequest stop;
  TrainOptions options = into("out", kTwoAndOne);
  options.network.token = "sesame";
  options.stop = &stop;
  std::string commandLine, maps;
  const auto inspect = [&](const RunEvent &event) {
    if (!std::holds_alternative<Progress>(event) || stop.signal != 0)
      return;
    std::getline(std::ifstream(fmt::format("/proc/{}/cmdline", pidOfServer())), commandLine);
    std::getline(std::ifstream(fmt::format("/proc/{}/maps", pidOfServer())), maps, '\0');
    stop.ask();
  };
  errorOf([&] { tools::train(endlessJob(), options, inspect); }, Fault::Failure);
  EXPECT_THAT(commandLine, AllOf(HasSubstr("server 0"), Not(HasSubstr("sesame"))));
  EXPECT_THAT(maps, AllOf(HasSubstr("[stack]"), Not(HasSubstr("memfd:launcher"))));
}

} // namespace
} // namespace shardc::test

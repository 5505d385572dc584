// Checkpoints, --resume and --init-from.
#include "runtime/checkpoint/checkpoint.h"
#include "tests/e2e/recovery/runs.h"

#include <llvm/ADT/StringExtras.h>

#include <filesystem>

namespace shardc::test {
namespace {

class Resume : public Runs {
protected:
  std::vector<int64_t> savedSteps(const std::string &out) const {
    return runtime::checkpointSteps(dir.path(out));
  }

  /// The step and the loss of each line.
  std::vector<double> metricsOf(const std::string &out) const {
    const std::string text = readText(dir.path(out + "/metrics.jsonl"));
    std::vector<double> numbers;
    for (const llvm::StringRef line : llvm::split(llvm::StringRef(text).trim(), '\n'))
      for (const char *field : {"step", "loss"})
        numbers.push_back(numberAt(parseJson(line.str()), field));
    return numbers;
  }
};

class ResumeInMode : public Resume, public testing::WithParamInterface<std::string> {};

// With one trainer, async and geo do not depend on timing, so their state can be checked too.
TEST_P(ResumeInMode, TenStepsAndTenMoreAreTwenty) {
  const bool isPaced = GetParam() == "async" || GetParam() == "geo";
  Words cluster = isPaced ? Words{"--mode", GetParam(), "--servers", "2"} : inMode(GetParam());
  if (isPaced)
    cluster =
        cluster + (GetParam() == "geo" ? Words{"--geo-steps", "5"} : Words{"--max-staleness", "0"});
  // The second pair of runs crosses the end of an epoch.
  for (const auto &[half, whole] : {std::pair("10", "20"), std::pair("30", "40")}) {
    const std::string straight = std::string("straight") + whole,
                      parts = std::string("parts") + whole;
    const auto expected = parseJson(outputOf(run(straight) + cluster + Words{"--steps", whole}));
    outputOf(run(parts) + cluster + Words{"--steps", half});
    EXPECT_NE(weightsOf(parts), weightsOf(straight));
    const auto result =
        parseJson(outputOf(run(parts) + cluster + Words{"--steps", whole, "--resume"}));
    EXPECT_EQ(weightsOf(parts), weightsOf(straight));
    for (const char *field : {"steps", "examples", "train_loss"})
      EXPECT_NEAR(numberAt(result, field), numberAt(expected, field), 1e-12) << field;
  }
}

INSTANTIATE_TEST_SUITE_P(Modes, ResumeInMode,
                         testing::Values("local", "sync", "async", "geo", "allreduce", "hybrid",
                                         "sharded", "auto", "staged"),
                         [](const auto &info) { return info.param; });

TEST_F(Resume, ACheckpointGoesOnInAClusterOfAnotherShape) {
  outputOf(run("same") + onCluster(3, 2));
  outputOf(run("first") + onCluster(3, 2) + Words{"--steps", "17"});
  int number = 0;
  for (const auto &[cluster, tolerance] :
       {std::pair(onCluster(3, 3), 0.0), std::pair(onCluster(3, 1), 0.0),
        std::pair(onCluster(2, 2) + Words{"--layout", "sliced"}, 1e-5), std::pair(Words{}, 1e-5),
        std::pair(inMode("allreduce"), 1e-5), std::pair(inMode("staged"), 1e-5)}) {
    const std::string out = std::to_string(++number);
    std::filesystem::copy(dir.path("first"), dir.path(out),
                          std::filesystem::copy_options::recursive);
    outputOf(run(out) + cluster + Words{"--resume"});
    EXPECT_LE(largestDifference(weightsOf(out), weightsOf("same")), tolerance) << number;
  }
}

TEST_F(Resume, OnlyTheNewestCheckpointsStay) {
  outputOf(run("two") + onCluster(2, 2) + Words{"--checkpoint-every", "15"});
  EXPECT_THAT(savedSteps("two"), ElementsAre(45, 50));
  outputOf(run("four") + Words{"--checkpoint-every", "10", "--keep-checkpoints", "4"});
  EXPECT_THAT(savedSteps("four"), ElementsAre(20, 30, 40, 50));
}

TEST_F(Resume, ARunsOwnIntervalAndNumberOfCheckpointsHoldUntilAFlagChangesThem) {
  const Words resume = run("out") + onCluster(2, 1) + Words{"--resume"};
  outputOf(run("out") +
           Words{"--checkpoint-every", "5", "--keep-checkpoints", "6", "--steps", "20"});
  outputOf(resume + Words{"--steps", "35"});
  EXPECT_THAT(savedSteps("out"), ElementsAre(10, 15, 20, 25, 30, 35));
  outputOf(resume + Words{"--steps", "41", "--checkpoint-every", "1h", "--keep-checkpoints", "3"});
  outputOf(resume);
  EXPECT_THAT(savedSteps("out"), ElementsAre(35, 41, 50));
}

TEST_F(Resume, ARunThatDoesNotSayHowManyItKeepsKeepsAsManyAsAreThere) {
  outputOf(run("out") +
           Words{"--checkpoint-every", "5", "--keep-checkpoints", "9", "--steps", "20"});
  runtime::amendCheckpoint(dir.path("out"), 20,
                           {{"keep_checkpoints", 0}, {"checkpoint_every.steps", 0}});
  outputOf(run("out") + Words{"--resume"});
  EXPECT_THAT(savedSteps("out"), ElementsAre(10, 15, 20, 50));
}

TEST_F(Resume, TheDefaultIsACheckpointEveryTenMinutes) {
  outputOf(run("out"));
  EXPECT_EQ(runtime::Checkpoint::open(dir.path("out")).numbers().at("checkpoint_every.seconds"),
            600);
  for (const char *text : {"0", "0m", "10x", "m", "-1s", "infs", "1.5"})
    EXPECT_THAT(refusalOf(run("other") + Words{"--checkpoint-every", text}), HasSubstr("10m"))
        << text;
}

TEST_F(Resume, ALowerMaxRowsIsRefusedButMayStartAnotherRun) {
  const std::string text = readText(job);
  const auto setLimit = [&](int rows) {
    std::string changed = text;
    dir.write("job.toml",
              changed.insert(text.find("kind = 'hashed'"), fmt::format("max_rows = {}\n", rows)));
  };
  outputOf(run("unlimited") + Words{"--steps", "10"});
  setLimit(2048);
  outputOf(run("limited") + Words{"--steps", "10"});
  setLimit(1024);
  for (const char *out : {"unlimited", "limited"}) {
    EXPECT_THAT(refusalOf(run(out) + Words{"--resume"}),
                AllOf(HasSubstr("max_rows = 1024"), HasSubstr("--init-from")));
    EXPECT_THAT(savedSteps(out), ElementsAre(10));
  }
  outputOf(run("another") + Words{"--init-from", dir.path("limited")});
  setLimit(4096);
  outputOf(run("limited") + Words{"--resume"});
}

TEST_F(Resume, TheMetricsOfStepsThatAreDoneAgainAppearOnce) {
  outputOf(run("out") + Words{"--checkpoint-every", "20", "--keep-checkpoints", "3"});
  const std::vector<double> metrics = metricsOf("out");
  const Weights weights = weightsOf("out");
  std::filesystem::remove_all(dir.path("out/checkpoint-50"));
  std::filesystem::remove(dir.path("out/checkpoint-40/manifest.json"));
  dir.write("out/metrics.jsonl", readText(dir.path("out/metrics.jsonl")) + R"({"step":5)");
  outputOf(run("out") + Words{"--resume"});
  EXPECT_THAT(metricsOf("out"), testing::Pointwise(testing::DoubleNear(1e-12), metrics));
  EXPECT_EQ(weightsOf("out"), weights);
}

TEST_F(Resume, AFinishedRunHasNothingLeftToDo) {
  const auto first = parseJson(outputOf(run("out") + onCluster(2, 1)));
  EXPECT_EQ(parseJson(outputOf(run("out") + onCluster(2, 1) + Words{"--resume"})), first);
  EXPECT_THAT(savedSteps("out"), ElementsAre(kSteps));
}

TEST_F(Resume, InitFromTrainsTheNextDayAsIfBothWereOneFile) {
  SmallJob days{.optimizer = "rule = 'adam'\nlr = 0.1",
                .inputs = "x = { columns = ['x'], transform = 'standardize' }",
                .train = "batch = 2"};
  // Both days have the first one's mean and deviation, and the second alone has another.
  const std::string first = "-1,1\n1,2\n-1,4\n1,3\n", second = "1,5\n1,1\n", third = "-1,2\n-1,0\n";
  days.rows = "x,label\n" + first + second + third;
  job = days.write(dir);
  outputOf(run("all"));
  int day = 0;
  for (const std::string &rows : {first, second, third}) {
    const Words from = day == 0 ? Words{} : Words{"--init-from", dir.path(std::to_string(day))};
    const auto result =
        parseJson(outputOf(run(std::to_string(++day)) + from + onCluster(1, 2) +
                           Words{"--train", dir.write("day.csv", "x,label\n" + rows)}));
    EXPECT_EQ(numberAt(result, "steps"), day == 1 ? 2 : 1);
  }
  EXPECT_LE(largestDifference(weightsOf("3"), weightsOf("all")), 1e-6);
}

// Adam's first step is `lr` long, whatever the gradient.
TEST_F(Resume, AdamCountsFromTheStepAtWhichItTakesOver) {
  for (const std::string mode : {"sync", "async"}) {
    const Words command = run(mode) + Words{"--mode", mode, "--servers", "1"};
    SmallJob small{.optimizer = "rule = 'sgd'\nlr = 0.01", .train = "batch = 1\nepochs = 20"};
    ASSERT_EQ(small.write(dir), job);
    outputOf(command + Words{"--steps", "10"});
    const float before = weightsOf(mode).at("w").at(0);
    small.optimizer = "rule = 'adam'\nlr = 0.1";
    small.write(dir);
    outputOf(command + Words{"--steps", "11", "--resume"});
    EXPECT_NEAR(weightsOf(mode).at("w").at(0), before + 0.1, 1e-6) << mode;
  }
}

TEST_F(Resume, WhatCannotGoOnIsRefusedAndChangesNothing) {
  EXPECT_THAT(refusalOf({"run", job, "--resume"}), HasSubstr("--out"));
  EXPECT_THAT(refusalOf({"run", job, "--checkpoint-every", "5"}), HasSubstr("--out"));
  EXPECT_THAT(refusalOf(run("out") + Words{"--resume"}), HasSubstr("no checkpoint"));
  EXPECT_THAT(refusalOf(run("out") + Words{"--init-from", dir.path("out")}), HasSubstr("no whole"));
  outputOf(run("out") + Words{"--steps", "10"});
  EXPECT_THAT(refusalOf(run("out")), HasSubstr("--resume"));
  EXPECT_THAT(refusalOf(run("out") + Words{"--resume", "--steps", "9"}), HasSubstr("step 10"));

  const std::string text = readText(job);
  for (const auto &[from, to, named] :
       {std::tuple("batch = 8", "batch = 4", "batch"),
        std::tuple(", transform = 'standardize'", "", "transform")}) {
    std::string changed = text;
    dir.write("job.toml", changed.replace(text.find(from), std::string_view(from).size(), to));
    EXPECT_THAT(refusalOf(run("out") + Words{"--resume"}), HasSubstr(named));
  }
  EXPECT_THAT(savedSteps("out"), ElementsAre(10));
}

TEST_F(Resume, ADamagedCheckpointIsNamedAndTheOneBeforeStillServes) {
  outputOf(run("out") + inMode("sync") + Words{"--steps", "20", "--checkpoint-every", "10"});
  const std::string file = "out/checkpoint-20/server-1.safetensors";
  std::string bytes = readText(dir.path(file));
  bytes.back() ^= 1;
  dir.write(file, bytes);
  const Words again = run("out") + inMode("sync") + Words{"--resume", "--max-restarts", "2"};
  EXPECT_THAT(refusalOf(again), AllOf(HasSubstr(file), Not(HasSubstr("restart 1"))));
  std::filesystem::remove_all(dir.path("out/checkpoint-20"));
  expectUndisturbed("out", shardc(again), "sync");
}

TEST_F(Resume, ATraceHasEveryRoleOnOneTimeline) {
  const Words traced = onCluster(2, 2) + Words{"--steps", "3", "--trace", dir.path("trace.json")};
  outputOf(run("out") + traced);
  const llvm::json::Value trace = parseJson(readText(dir.path("trace.json")));
  std::map<double, std::string> roles;
  std::map<std::string, std::map<std::string, const llvm::json::Value *>> lastSpans;
  for (const llvm::json::Value &event : *trace.getAsObject()->getArray("traceEvents")) {
    const llvm::json::Object &fields = *event.getAsObject();
    if (fields.getString("ph") == "M")
      roles[numberAt(event, "pid")] = fields.getObject("args")->getString("name")->str();
    else
      lastSpans[roles.at(numberAt(event, "pid"))][fields.getString("name")->str()] = &event;
  }
  using testing::Key;
  ASSERT_THAT(lastSpans,
              ElementsAre(Key("server 0"), Key("server 1"), Key("trainer 0"), Key("trainer 1")));
  // A server writes its part while trainer 0 waits for it.
  const llvm::json::Value &whole = *lastSpans["trainer 0"].at("checkpoint"),
                          &part = *lastSpans["server 1"].at("checkpoint");
  EXPECT_GE(numberAt(part, "ts"), numberAt(whole, "ts"));
  EXPECT_LE(numberAt(part, "ts"), numberAt(whole, "ts") + numberAt(whole, "dur"));
  EXPECT_EQ(numberAt(*lastSpans["trainer 1"].at("pull_wait"), "args.step"), 3);
  EXPECT_THAT(refusalOf(run("again") + traced), HasSubstr("already exists"));
}

} // namespace
} // namespace shardc::test

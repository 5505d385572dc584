#include "runtime/checkpoint/checkpoint.h"
#include "runtime/metrics/training_log.h"
#include "tests/e2e/tensorboard/event_reader.h"
#include "tests/support/harness/optimizer_jobs.h"
#include "tests/support/harness/reference.h"
#include "tests/support/harness/stateful_jobs.h"
#include "tests/support/harness/threaded_cluster.h"

#include <llvm/ADT/StringExtras.h>

#include <cmath>
#include <cstring>
#include <filesystem>

namespace shardc::test {
namespace {

namespace fs = std::filesystem;
using runtime::TrainingLog;
using testing::_;
using testing::FloatEq;
using testing::Gt;
using testing::Pair;

class TensorBoard : public testing::Test {
protected:
  Curves curvesOf(const std::string &job, const ir::Cluster &cluster = {}) const {
    fs::remove_all(out);
    trainIn({.out = out}, job, cluster);
    return curvesIn(out);
  }

  /// A field of metrics.jsonl, from the lines that have it.
  Curve logged(const char *field) const {
    const std::string text = readText(out + "/metrics.jsonl");
    Curve curve;
    for (const llvm::StringRef line : llvm::split(llvm::StringRef(text).trim(), '\n'))
      if (const llvm::json::Value json = parseJson(line.str()); !std::isnan(numberAt(json, field)))
        curve.emplace_back(numberAt(json, "step"), numberAt(json, field));
    return curve;
  }

  /// Validates and tests on the training rows.
  std::string writeScored(const SmallJob &job) const {
    std::string text = readText(job.write(dir));
    text.insert(text.find("train = ["), "valid = 'rows.csv'\ntest = 'rows.csv'\n");
    return dir.write("job.toml", text);
  }

  /// Goes on from `start`, and logs each of the steps with its number plus `offset` as the loss.
  void logSteps(int64_t start, const std::vector<int64_t> &steps, double offset = 0) const {
    TrainingLog log(dir.path(), nullptr, /*epochs=*/1);
    log.rollBack(start, start, {});
    for (const int64_t step : steps)
      log.add({.step = step,
               .examples = 1,
               .loss = static_cast<double>(step) + offset,
               .lossExamples = 1,
               .endsEpoch = true});
  }

  TempDir dir;
  std::string out = dir.path("out");
};

TEST_F(TensorBoard, ShowsWhatTheMetricsFileHas) {
  Curves curves = curvesOf(writeScored(statefulJob(/*steps=*/60, /*epochs=*/2)), syncCluster(2, 2));
  EXPECT_THAT(curves["train/loss"], ElementsAre(Pair(60, _), Pair(100, _), Pair(120, _)));
  EXPECT_EQ(curves["train/loss"], logged("loss"));
  EXPECT_THAT(curves["valid/rmse"], ElementsAre(Pair(60, _), Pair(120, _)));
  EXPECT_EQ(curves["valid/rmse"], logged("valid.rmse"));
  EXPECT_THAT(curves["test/loss"], AllOf(ElementsAre(Pair(120, _)), logged("test.loss")));
  ASSERT_THAT(curves["train/examples_per_second"],
              ElementsAre(Pair(60, Gt(0)), Pair(100, Gt(0)), Pair(120, Gt(0))));
  EXPECT_FLOAT_EQ(curves["train/examples_per_second"][0].second,
                  logged("examples")[0].second / logged("seconds")[0].second);
}

TEST_F(TensorBoard, NamesTheMetricsOfOutputsAndColumnsAsAJobDoes) {
  TrainingLog log(dir.path(), nullptr, /*epochs=*/1);
  log.rollBack(0, 0, {});
  log.addValidation(
      7, {.loss = 3,
          .outputs = {{.loss = 2, .columns = {{.loss = 0, .auc = 0.5}}, .name = "<b>{été}"},
                      {.loss = 1, .name = "a\xff"}}});
  EXPECT_EQ(curvesIn(dir.path()), (Curves{{"valid/loss", {{7, 3}}},
                                          {"valid/<b>{été}.loss", {{7, 2}}},
                                          {"valid/<b>{été}.columns.0.loss", {{7, 0}}},
                                          {"valid/<b>{été}.columns.0.auc", {{7, 0.5}}},
                                          {"valid/a\uFFFD.loss", {{7, 1}}}}));
}

TEST_F(TensorBoard, CountsTheRowsOfTablesWhereverTheyAre) {
  // The second epoch brings no new user, and the job has 5 items.
  SmallJob job = statefulJob(/*steps=*/1, /*epochs=*/2);
  job.shuffles = false;
  job.train.erase(job.train.find("shuffle_window"), std::strlen("shuffle_window = 20"));
  job.rows = "item,user,x,label\n";
  for (int row = 0; row < 8 * 110; ++row)
    job.rows += fmt::format("{},{},{},1\n", row % 5, row / 2, row % 3);
  const std::string file = job.write(dir);
  for (const ir::Cluster &cluster :
       {ir::Cluster{}, syncCluster(3, 2), hybridCluster(2, 3), shardedCluster(3),
        allreduceCluster(2), ir::Cluster{.mode = ir::Mode::Staged, .trainers = 2}}) {
    Curves curves = curvesOf(file, cluster);
    EXPECT_EQ(curves["rows/users"], (Curve{{100, 400}, {110, 440}, {200, 440}, {220, 440}}))
        << testNameOf(cluster);
    EXPECT_EQ(curves["rows/items"], (Curve{{100, 5}, {110, 5}, {200, 5}, {220, 5}}));
  }
  for (const ir::Cluster &cluster : {asyncCluster(2, 2), geoCluster(2, 2, 7)})
    EXPECT_THAT(curvesOf(file, cluster)["rows/users"],
                ElementsAre(Pair(100, Gt(0)), Pair(110, _), Pair(200, _), Pair(220, 440)));
}

TEST_F(TensorBoard, CountsNoEvictedRow) {
  SmallJob job = clippedTableJob(/*batch=*/2, "max_rows = 3");
  job.rows = "id,x,label\n1,1,1\n2,1,1\n3,1,1\n4,1,1\n5,1,1\n6,1,1\n";
  EXPECT_EQ(curvesOf(job.write(dir), syncCluster(2, 2))["rows/items"], (Curve{{3, 3}}));
}

TEST_F(TensorBoard, ShowsEachLearningRateOfTheLastStep) {
  SmallJob job = threeAdamsJob("", /*epochs=*/2);
  job.optimizer = R"(rule = 'adam'
lr = 0.5
schedule = { kind = 'step', every = 3, factor = 0.25 }
tables = { lr = 2 }
group = [{ match = ['b'], lr = 8 }])";
  for (const ir::Cluster &cluster :
       {ir::Cluster{}, hybridCluster(2, 1), asyncCluster(1, 1), geoCluster(2, 1, 2)}) {
    Curves curves = curvesOf(job.write(dir), cluster);
    EXPECT_EQ(curves["train/learning_rate/a"], (Curve{{3, 0.5}, {6, 0.125}}));
    EXPECT_EQ(curves["train/learning_rate/items"], (Curve{{3, 2}, {6, 0.5}}));
    EXPECT_EQ(curves["train/learning_rate/b"], (Curve{{3, 8}, {6, 2}}));
  }
}

TEST_F(TensorBoard, ParametersWithOneLearningRateShareACurveOnAnyCluster) {
  SmallJob job = statefulJob(/*steps=*/8, /*epochs=*/1);
  for (const ir::Cluster &cluster :
       {hybridCluster(2, 1), ir::Cluster{.mode = ir::Mode::Staged, .trainers = 2}})
    EXPECT_THAT(curvesOf(job.write(dir), cluster)["train/learning_rate"],
                ElementsAre(Pair(8, FloatEq(0.01 * 0.99))));
  job.optimizer += "\ngroup = [{ match = ['slope'], lr = 1 }]";
  EXPECT_THAT(curvesOf(job.write(dir), hybridCluster(2, 1))["train/learning_rate/items and 2 more"],
              ElementsAre(Pair(8, FloatEq(0.01 * 0.99))));
}

TEST_F(TensorBoard, TheLearningRatesAddUpToTheWayThatAWeightHasGone) {
  // An epoch is one step, in which each row lowers w by the learning rate. The batch is half full,
  // so the schedule runs at half speed in async.
  SmallJob cosine = countingJob(/*rows=*/4, /*epochs=*/8), own = cosine, plateau = cosine;
  cosine.optimizer += "\nschedule = { kind = 'warmup_cosine', total_steps = 8, warmup_steps = 2 }";
  own.optimizer = "";
  own.model.insert(own.model.find(" = [0]"), " update sgd {lr = 1, lr_factor = 3, scheduled = 1}");
  own.model += R"(
program @model.schedule() {
  %count = step_count : i64[]
  %rate = step_schedule %count {every = 3, factor = 0.5} : f32[]
  return %rate
})";
  plateau.optimizer += "\nschedule = { kind = 'plateau', patience = 1, factor = 0.5 }";
  dir.write("valid.csv", "label\n-1\n");
  for (const SmallJob &job : {cosine, own, plateau})
    for (const ir::Cluster &cluster : {syncCluster(2, 1), asyncCluster(1, 1)}) {
      std::string text = readText(job.write(dir));
      text.insert(text.find("train = ["), "valid = 'valid.csv'\n");
      const Curve rates = curvesOf(dir.write("job.toml", text + "eval_every = 1\n"),
                                   cluster)["train/learning_rate"];
      ASSERT_EQ(rates.size(), 8);
      EXPECT_NE(rates.front().second, rates.back().second);
      float sum = 0;
      for (const auto &[step, rate] : rates)
        sum += rate;
      EXPECT_THAT(weightsIn(out).at("w"), ElementsAre(FloatEq(-4 * sum))) << job.optimizer;
    }
}

TEST_F(TensorBoard, ResumingWhatHasFinishedAddsNothing) {
  const std::string job = writeScored(statefulJob(/*steps=*/3, /*epochs=*/1));
  const Curves curves = curvesOf(job, syncCluster(2, 1));
  ASSERT_TRUE(curves.contains("test/loss") && curves.contains("rows/users"));
  trainIn({.out = out}, job, syncCluster(2, 1));
  EXPECT_EQ(curvesIn(out), curves);
  EXPECT_EQ(eventFilesIn(out).size(), 1);
}

TEST_F(TensorBoard, ForgetsTheStepsThatAreRolledBackAndNoOthers) {
  logSteps(0, {1, 2, 3, 5});
  logSteps(2, {});
  EXPECT_EQ(curvesIn(dir.path())["train/loss"], (Curve{{1, 1}, {2, 2}}));
  logSteps(2, {4, 6}, /*offset=*/0.5);
  logSteps(4, {7});
  EXPECT_EQ(curvesIn(dir.path())["train/loss"], (Curve{{1, 1}, {2, 2}, {4, 4.5}, {7, 7}}));
  // A TensorBoard that is running only looks for more in its last file, and in later ones.
  const std::vector<std::string> files = eventFilesIn(dir.path());
  ASSERT_EQ(files.size(), 3);
  EXPECT_GT(fs::file_size(files.back()), 0);
}

TEST_F(TensorBoard, ARecordThatIsCutOrDamagedHidesNoOther) {
  logSteps(0, {1});
  const std::string file = eventFilesIn(dir.path()).back();
  const size_t second = fs::file_size(file);
  logSteps(1, {2, 3, 4});
  std::string bytes = readText(file);
  ++bytes[second];
  bytes.pop_back();
  dir.write(fs::path(file).filename().string(), bytes);
  logSteps(4, {5});
  EXPECT_EQ(curvesIn(dir.path())["train/loss"], (Curve{{1, 1}, {3, 3}, {5, 5}}));
}

TEST_F(TensorBoard, LeavesTheFilesOfOtherProgramsAlone) {
  const std::string other = dir.write("events.out.tfevents.9999999999.host.1.0", "theirs");
  logSteps(0, {1});
  logSteps(0, {1});
  EXPECT_EQ(readText(other), "theirs");
}

TEST_F(TensorBoard, AFullDiskEndsTheRunOnceTheWeightsAreSaved) {
  trainIn({.out = out}, statefulJob(/*steps=*/5, /*epochs=*/1).write(dir));
  const std::string file = eventFilesIn(out).back();
  fs::remove(file);
  fs::create_symlink("/dev/full", file);
  const std::string job = statefulJob(/*steps=*/5, /*epochs=*/3).write(dir);
  EXPECT_THAT(errorOf([&] { trainIn({.out = out}, job); }, Fault::Failure),
              AllOf(HasSubstr(file), HasSubstr("No space")));
  EXPECT_EQ(runtime::checkpointSteps(out).back(), 10);
}

} // namespace
} // namespace shardc::test

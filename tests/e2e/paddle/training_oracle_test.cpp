// Each case against the weights and the loss that Paddle reached with it.
#include "ir/forms/binary_form.h"
#include "ir/forms/safetensors.h"
#include "ir/forms/text_form.h"
#include "ir/import/model.h"
#include "ir/job/job_file.h"
#include "tests/e2e/paddle/training_cases.h"
#include "tests/support/harness/reference.h"
#include "tests/support/harness/threaded_cluster.h"

namespace shardc::test {
namespace {

struct CaseJob {
  std::string name;
  /// Further sections.
  std::string rest;
  bool hasStartup = true;
  std::string weights = caseFile("weights.safetensors"), rows = caseFile("rows.csv");

  std::string writeIn(const TempDir &dir) const {
    const std::string startup = fmt::format("startup = '{}'", caseFile(name + ".startup.pdmodel"));
    return dir.write("job.toml", fmt::format(R"([model]
file = '{}'
weights = '{}'
{}
[data]
train = ['{}']
[data.inputs]
id = {{ columns = ["id"] }}
x = {{ columns = ["x0", "x1", "x2"] }}
label = {{ columns = ["label"] }}
[train]
batch = 5
shuffle = false
{})",
                                             caseFile(name + ".pdmodel"), weights,
                                             hasStartup ? startup : "", rows, rest));
  }

  Outcome run(const ir::Cluster &cluster = {}) const {
    const TempDir dir;
    return train(writeIn(dir), cluster);
  }
};

constexpr double kPaddlesTolerance = 1e-5;

double distanceFromPaddle(const std::string &name, const Outcome &outcome) {
  const llvm::json::Value all = parseJson(readText(caseFile("expected.json")));
  Weights weights;
  for (const auto &[key, values] : *all.getAsObject()->getObject(name)->getObject("weights"))
    for (const llvm::json::Value &value : *values.getAsArray())
      weights[key.str()].push_back(static_cast<float>(numberAt(value, "")));
  return largestDifference(outcome.weights, weights);
}

void expectPaddles(const std::string &name, const Outcome &outcome) {
  EXPECT_LE(distanceFromPaddle(name, outcome), kPaddlesTolerance) << name;
  EXPECT_NEAR(outcome.result.trainLoss.value_or(0),
              numberAt(parseJson(readText(caseFile("expected.json"))), name + ".train_loss"),
              kPaddlesTolerance);
}

class AsWritten : public testing::TestWithParam<std::string> {};

TEST_P(AsWritten, LandsOnPaddlesWeightsWithAnyCluster) {
  const CaseJob job{.name = GetParam()};
  Outcome local;
  EXPECT_EQ(warningsOf([&] { local = job.run(); }), "");
  expectPaddles(job.name, local);
  const Outcome onTwoServers = job.run(syncCluster(3, 2));
  expectPaddles(job.name, onTwoServers);
  EXPECT_EQ(job.run(syncCluster(3, 1)).weights, onTwoServers.weights);
}

INSTANTIATE_TEST_SUITE_P(Cases, AsWritten,
                         testing::Values("sgd", "summed", "penalty", "frozen", "own_rates",
                                         "momentum", "nesterov", "adagrad", "adam", "lazy_adam",
                                         "adamw", "regularisers", "clip_value", "clip_norm",
                                         "clip_global_norm", "clip_padding", "constant_rate",
                                         "piecewise", "exponential", "natural_exp", "inverse_time",
                                         "polynomial", "cycle", "cosine", "noam", "warm_up"),
                         [](const auto &info) { return info.param; });

Outcome overriding(const std::string &name, const std::string &keys) {
  return CaseJob{.name = name, .rest = "[optimizer]\n" + keys}.run();
}

TEST(JobKeys, TurnOneCaseIntoAnother) {
  expectPaddles("sgd", overriding("natural_exp", "lr = 0.3"));
  expectPaddles("sgd", overriding("regularisers", "weight_decay = 0"));
  expectPaddles("sgd", overriding("clip_norm", "clip_global_norm = 1000"));
  expectPaddles("sgd", overriding("adamw", "rule = 'sgd'\nlr = 0.3"));
  expectPaddles("adam", overriding("nesterov", "rule = 'adam'\nlr = 0.05\nbeta1 = 0.8\n"
                                               "beta2 = 0.9\nepsilon = 1e-3"));
  expectPaddles("adam", overriding("adamw", "beta1 = 0.8\nbeta2 = 0.9\nepsilon = 1e-3\n"
                                            "weight_decay = 0"));
  expectPaddles("exponential",
                overriding("natural_exp", "schedule = { kind = 'step', every = 3, factor = 0.5 }"));
}

TEST(JobKeys, GiveTheLearningRateThatOnlyAStartupProgramHas) {
  CaseJob job{.name = "own_rates", .hasStartup = false};
  EXPECT_THAT(errorOf([&] { job.run(); }), HasSubstr("the learning rate of 'b' is not in"));
  job.rest = "[optimizer]\nlr = 0.3";
  expectPaddles("own_rates", job.run());
}

TEST(JobKeys, AreRefusedWhereTheyCannotApply) {
  EXPECT_THAT(errorOf([] { overriding("sgd", "beta1 = 0.5"); }),
              HasSubstr("the optimizer sgd has no setting `beta1`"));
  EXPECT_THAT(
      errorOf([] { overriding("warm_up", "schedule = { kind = 'step', every = 3, factor = 2 }"); }),
      HasSubstr("whose first learning rate is 0"));
  EXPECT_THAT(errorOf([] { CaseJob{.name = "sgd", .rest = "[loss]\nkind = 'bce'"}.run(); }),
              HasSubstr("has its own"));
}

TEST(SavedVariables, CarryOnTheSchedule) {
  const ir::Module module = ir::loadModel(caseFile("inverse_time.pdmodel"),
                                          {.startup = caseFile("inverse_time.startup.pdmodel"),
                                           .savedVariables = caseFile("inverse_time.saved")});
  // They were saved after eight steps of 0.5 / (1 + 0.7 * step / 2).
  EXPECT_NEAR(module.parameter("w").update.settings.at("lr"), 0.5 / (1 + 0.7 * 8 / 2), 1e-6);
}

/// Goes on from Paddle's third step, with the batches from `first` up to `end`.
CaseJob fromMidway(const TempDir &dir, const std::string &name, size_t first = 3, size_t end = 8) {
  const std::string all = readText(caseFile("rows.csv"));
  llvm::SmallVector<llvm::StringRef> lines;
  llvm::StringRef(all).trim().split(lines, '\n');
  std::string rows = lines.front().str() + "\n";
  for (size_t index = 1 + 5 * first; index < std::min(lines.size(), 1 + 5 * end); ++index)
    rows += lines[index].str() + "\n";
  return {.name = name, .weights = caseFile(name + ".midway"), .rows = dir.write("rows.csv", rows)};
}

class SavedMidway : public testing::TestWithParam<std::string> {};

TEST_P(SavedMidway, EndsWherePaddleEnds) {
  const TempDir dir;
  const CaseJob job = fromMidway(dir, GetParam());
  Outcome local;
  EXPECT_EQ(warningsOf([&] { local = job.run(); }), "");
  EXPECT_LE(distanceFromPaddle(job.name, local), kPaddlesTolerance);
  const ir::Module plan = compile(job.writeIn(dir), syncCluster(3, 2, ir::Layout::Sliced));
  const ir::Module stored = ir::parseBinary(Bytes::own(ir::printBinary(plan)), "plan");
  EXPECT_LE(distanceFromPaddle(job.name, trainPlan(stored)), kPaddlesTolerance);
  EXPECT_EQ(ir::parseText(ir::printText(plan), "plan").parameters, plan.parameters);
}

INSTANTIATE_TEST_SUITE_P(Cases, SavedMidway,
                         testing::Values("momentum", "adagrad", "adam", "lazy_adam", "adamw",
                                         "warm_up"),
                         [](const auto &info) { return info.param; });

TEST(SavedState, ItsCountOfUpdatesOutlivesACheckpoint) {
  const TempDir dir;
  trainIn({.out = dir.path("run")}, fromMidway(dir, "lazy_adam", 3, 5).writeIn(dir));
  const Outcome outcome = trainIn({.out = dir.path("next"), .initFrom = dir.path("run")},
                                  fromMidway(dir, "lazy_adam", 5).writeIn(dir), syncCluster(2, 2));
  EXPECT_LE(distanceFromPaddle("lazy_adam", outcome), kPaddlesTolerance);
}

TEST(SavedState, IsLeftOutWhereTheJobChangesTheOptimizerOrTheTable) {
  const TempDir dir;
  CaseJob job = fromMidway(dir, "adagrad");
  job.rest = "[optimizer]\nrule = 'adagrad'\nepsilon = 1e-2\ninitial_sum = 0.1";
  EXPECT_GT(distanceFromPaddle(job.name, job.run()), 100 * kPaddlesTolerance);
  job.rest = "[optimizer.tables]\nrule = 'sgd'";
  EXPECT_THAT(warningsOf([&] { job.run(); }), HasSubstr("cannot use the saved state of adagrad"));
  for (const std::string change : {"kind = 'hashed'", "rows = 20"}) {
    job.rest = "[tables.table]\n" + change;
    EXPECT_THAT(warningsOf([&] { job.run(); }), HasSubstr("its optimizer starts afresh"));
  }
}

TEST(UnreadParameter, MayBeAmongTheWeightsButAnUndeclaredOneMayNot) {
  expectPaddles("unread", CaseJob{.name = "unread", .weights = caseFile("unread.saved")}.run());
  const TempDir dir;
  std::vector<ir::StoredTensor> tensors = ir::readSafetensors(caseFile("weights.safetensors"));
  tensors.push_back(
      {{.name = "unread", .dtype = "F32", .shape = {2}}, Bytes::own(std::vector<float>(2))});
  ir::SafetensorsWriter writer(dir.path("all"), IfExists::Refuse,
                               std::vector<ir::TensorInfo>(tensors.begin(), tensors.end()));
  for (const ir::StoredTensor &tensor : tensors)
    writer.write(tensor.data.view());
  writer.commit();
  CaseJob job{.name = "unread", .weights = dir.path("all")};
  expectPaddles("unread", job.run());
  job.name = "sgd";
  EXPECT_THAT(errorOf([&] { job.run(); }), HasSubstr("the model has no parameter 'unread'"));
}

TEST(Scheduler, IsRefusedUnlessTheJobGivesTheLearningRate) {
  const auto load = [](const std::string &optimizer) {
    const ir::Job job = ir::parseJob(optimizer, "job.toml");
    ir::loadModel(
        caseFile("scheduler.pdmodel"),
        {.startup = caseFile("scheduler.startup.pdmodel"), .job = &job, .startsTraining = true});
  };
  EXPECT_THAT(errorOf([&] { load(""); }), HasSubstr("follows an LRScheduler"));
  EXPECT_EQ(warningsOf([&] { load("optimizer.lr = 0.3"); }), "");
  EXPECT_EQ(
      warningsOf([&] { load("optimizer.schedule = { kind = 'step', every = 2, factor = 0.1 }"); }),
      "");
}

TEST(Tables, ARegulariserWarnsUnlessTheJobNamesTheirOptimizer) {
  CaseJob job{.name = "decayed_table"};
  EXPECT_THAT(warningsOf([&] { job.run(); }),
              HasSubstr("sgd with weight decay changes only the rows of 'table'"));
  job.rest = "[optimizer.tables]\nrule = 'sgd'";
  EXPECT_EQ(warningsOf([&] { job.run(); }), "");
}

} // namespace
} // namespace shardc::test

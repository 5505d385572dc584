// Each case against the weights and the loss that Paddle reached with it.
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

  Outcome run(const ir::Cluster &cluster = {}) const {
    const TempDir dir;
    const std::string startup = fmt::format("startup = '{}'", caseFile(name + ".startup.pdmodel"));
    return train(dir.write("job.toml",
                           fmt::format(R"([model]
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
                                       caseFile(name + ".pdmodel"), caseFile("weights.safetensors"),
                                       hasStartup ? startup : "", caseFile("rows.csv"), rest)),
                 cluster);
  }
};

void expectPaddles(const std::string &name, const Outcome &outcome) {
  constexpr double kTolerance = 1e-5;
  const llvm::json::Value all = parseJson(readText(caseFile("expected.json")));
  Weights weights;
  for (const auto &[key, values] : *all.getAsObject()->getObject(name)->getObject("weights"))
    for (const llvm::json::Value &value : *values.getAsArray())
      weights[key.str()].push_back(static_cast<float>(numberAt(value, "")));
  EXPECT_LE(largestDifference(outcome.weights, weights), kTolerance) << name;
  EXPECT_NEAR(outcome.result.trainLoss.value_or(0), numberAt(all, name + ".train_loss"),
              kTolerance);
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

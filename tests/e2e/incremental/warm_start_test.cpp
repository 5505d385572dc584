// --init-from, with a model that has changed.
#include "tests/support/command/command.h"
#include "tests/support/harness/small_jobs.h"
#include "tests/support/harness/threaded_cluster.h"

#include <fmt/ranges.h>

namespace shardc::test {
namespace {

using ::testing::FloatNear;
using ::testing::Pointwise;

/// Predicts items[id] + sum(x * NAME), where `items` starts as ones and NAME as zeros.
SmallJob dayJob(int rows, const std::string &name = "w", int width = 1) {
  return {.model = fmt::format(R"(
parameter items : f32[{0}] init constant {{value = 1}}
parameter {1} : f32[{2}] init constant {{value = 0}}
program @model.forward(%id: i64[B], %x: f32[B,{2}]) {{
  %items = read {{parameter = items}} : f32[{0}]
  %w = read {{parameter = {1}}} : f32[{2}]
  %row = lookup %items, %id : f32[B]
  %wx = mul %x, %w : f32[B,{2}]
  %sum = reduce_sum %wx {{axes = [1]}} : f32[B]
  %y = add %row, %sum : f32[B]
  return %y
}})",
                               rows, name, width),
          .rows = "id,x,z,label\n1,1,0,9\n",
          .optimizer = "rule = 'adam'\nlr = 0.5\n[optimizer.tables]\nrule = 'adagrad'\nlr = 1",
          .inputs =
              fmt::format("id.columns = 'id'\nx.columns = [{}]", width == 1 ? "'x'" : "'x', 'z'"),
          .train = "batch = 1"};
}

void replaceIn(std::string &text, const std::string &from, const std::string &to) {
  text.replace(text.find(from), from.size(), to);
}

class WarmStart : public testing::TestWithParam<ir::Cluster> {
protected:
  /// Leaves items = [1, 2, 1] and w = 0.5, each after one gradient of -16.
  void trainFirstDay(const SmallJob &job = dayJob(3)) const {
    trainIn({.out = dir.path("first")}, job.write(dir), syncCluster(1, 2));
  }

  Weights nextDay(const SmallJob &job) const {
    return trainIn({.out = dir.path("next"), .initFrom = dir.path("first")}, job.write(dir),
                   GetParam())
        .weights;
  }

  TempDir dir;
};

TEST_P(WarmStart, AGrownTableKeepsItsRowsAndTheirState) {
  for (const std::string rule : {"adagrad", "rowwise_adagrad"}) {
    SmallJob first = dayJob(3), next = dayJob(6);
    for (SmallJob *job : {&first, &next})
      replaceIn(job->optimizer, "adagrad", rule);
    replaceIn(next.model, "value = 1}", "value = 1} = [7, 7, 7, 7, 7, 8]");
    // Row 1 gets a gradient of -12, and 12 / sqrt(16^2 + 12^2) is 0.6.
    next.rows = "id,x,label\n1,0,8\n4,0,9\n";
    const TempDir runs;
    trainIn({.out = runs.path("1")}, first.write(dir), syncCluster(1, 2));
    EXPECT_THAT(
        trainIn({.out = runs.path("2"), .initFrom = runs.path("1")}, next.write(dir), GetParam())
            .weights.at("items"),
        Pointwise(FloatNear(1e-5), std::vector<float>{1, 2.6, 1, 7, 8, 8}))
        << rule;
  }
}

TEST_P(WarmStart, RowsThatTheJobAddsAreDrawn) {
  trainFirstDay();
  SmallJob next = dayJob(3);
  next.rows = "id,x,label\n0,0,1\n";
  next.train += "\n[tables.items]\nrows = 5\ninit = { kind = 'uniform', low = 4, high = 4 }";
  EXPECT_THAT(nextDay(next).at("items"), ElementsAre(1, 2, 1, 4, 4));
}

// Adam's first step is `lr` long only if its count starts with the moments.
TEST_P(WarmStart, ANewParameterTakesAFirstStepOfAdam) {
  trainFirstDay();
  const Weights weights = nextDay(dayJob(3, "v"));
  EXPECT_THAT(weights.at("v"), ElementsAre(FloatNear(0.5, 1e-5)));
  EXPECT_FALSE(weights.contains("w"));
}

TEST_P(WarmStart, AFreshParameterOfTheSameShapeStartsOver) {
  trainFirstDay();
  SmallJob next = dayJob(3);
  next.modelKeys = "fresh = ['w', 'items']";
  next.rows = "id,x,label\n0,1,-3\n";
  const Weights weights = nextDay(next);
  EXPECT_THAT(weights.at("w"), ElementsAre(FloatNear(-0.5, 1e-5)));
  EXPECT_THAT(weights.at("items"), Pointwise(FloatNear(1e-5), std::vector<float>{0, 1, 1}));
}

INSTANTIATE_TEST_SUITE_P(Clusters, WarmStart,
                         testing::Values(ir::Cluster{}, syncCluster(2, 3), asyncCluster(1, 2, 0),
                                         geoCluster(1, 2, 1), allreduceCluster(2),
                                         hybridCluster(2, 2), shardedCluster(2)),
                         [](const auto &info) { return testNameOf(info.param); });

class InitFrom : public testing::Test {
protected:
  void trainFirstDay(const SmallJob &job = dayJob(3)) const {
    outputOf({"run", job.write(dir), "--out", dir.path("first")});
  }
  Words nextDay(const SmallJob &job) const {
    return {"run", job.write(dir), "--init-from", dir.path("first")};
  }

  TempDir dir;
};

TEST_F(InitFrom, ListsWhatGrewIsNewAndIsGoneInOneNote) {
  trainFirstDay();
  const Finished finished = shardc(nextDay(dayJob(5, "v")) + onCluster(2, 2));
  EXPECT_EQ(finished.status, 0);
  EXPECT_THAT(finished.err, HasSubstr("note: 'items' grows from 3 to 5 rows; new, and starting "
                                      "from initial values: 'v'; no longer in the model: 'w'\n"));
}

TEST_F(InitFrom, RefusesWhatItCannotTakeUnlessThatIsFresh) {
  trainFirstDay();
  SmallJob hashed = dayJob(3), wide = dayJob(3);
  hashed.train += "\n[tables.items]\nkind = 'hashed'";
  for (const char *type : {"items : f32[3", "items} : f32[3"})
    replaceIn(wide.model, type, type + std::string(",2"));
  replaceIn(wide.model, "%row = lookup %items, %id : f32[B]",
            "%pair = lookup %items, %id : f32[B,2]\n%row = reduce_sum %pair {axes = [1]} : f32[B]");
  for (auto [job, name, cause] : std::vector<std::tuple<SmallJob, std::string, std::string>>{
           {dayJob(3, "w", 2), "w", "has the shape [2], but this checkpoint holds it as [1]"},
           {dayJob(2), "items", "its last rows would be lost"},
           {wide, "items", "has the shape [3,2]"},
           {hashed, "items", "is a hashed table in the model"}}) {
    const std::string key = fmt::format("fresh = [\"{}\"]", name);
    EXPECT_THAT(refusalOf(nextDay(job)), AllOf(HasSubstr(cause), HasSubstr(key)));
    job.modelKeys = key;
    outputOf(nextDay(job));
  }
}

TEST_F(InitFrom, RefusesToGrowATableOfHashedIds) {
  const auto job = [](int rows) {
    SmallJob small = dayJob(rows);
    small.inputs += "\nid.hash = true";
    return small;
  };
  trainFirstDay(job(3));
  EXPECT_THAT(refusalOf(nextDay(job(4)) + Words{"--new-features"}), HasSubstr("modulo its rows"));
}

TEST_F(InitFrom, RefusesToGrowATableWhoseIdsHaveMoved) {
  const auto job = [](int rows, int offset) {
    SmallJob small = dayJob(rows);
    replaceIn(small.model, "%row = lookup %items, %id",
              fmt::format("%offset = constant {{value = i64[] [{}]}} : i64[]\n"
                          "%moved = add %id, %offset : i64[B]\n%row = lookup %items, %moved",
                          offset));
    return small;
  };
  trainFirstDay(job(3, 1));
  outputOf(nextDay(job(5, 1)));
  EXPECT_THAT(refusalOf(nextDay(job(5, 2))), HasSubstr("other offsets"));
  outputOf(nextDay(job(5, 2)) + Words{"--new-features"});
}

TEST_F(InitFrom, RefusesAnotherModelAndAnUnknownFreshName) {
  trainFirstDay(SmallJob());
  EXPECT_THAT(refusalOf(nextDay(dayJob(3, "v"))), HasSubstr("none of the model's parameters"));
  SmallJob job = dayJob(3);
  job.modelKeys = "fresh = ['item']";
  EXPECT_THAT(refusalOf({"run", job.write(dir)}),
              AllOf(HasSubstr("`fresh` names 'item'"), HasSubstr("did you mean 'items'")));
}

TEST_F(InitFrom, AResumedRunKeepsWhatItsFreshParametersLearnt) {
  trainFirstDay();
  SmallJob job = dayJob(5);
  job.modelKeys = "fresh = ['w']";
  job.train += "\nepochs = 4";
  outputOf(nextDay(job) + Words{"--out", dir.path("whole")});
  const Words parted = nextDay(job) + Words{"--out", dir.path("parted"), "--resume"};
  outputOf(parted + Words{"--steps", "2"});
  outputOf(parted);
  EXPECT_EQ(weightsIn(dir.path("parted")), weightsIn(dir.path("whole")));
}

TEST_F(InitFrom, ResumeAndEvalStayStrict) {
  trainFirstDay();
  SmallJob job = dayJob(5);
  job.modelKeys = "fresh = ['items']";
  for (const Words &command :
       {Words{"run", job.write(dir), "--out", dir.path("first"), "--resume"},
        Words{"eval", job.write(dir), "--from", dir.path("first"), "--test", dir.path("rows.csv")}})
    EXPECT_THAT(refusalOf(command), HasSubstr("holds it as [3]"));
}

TEST_F(InitFrom, AnInputMayChangeIfOnlyFreshParametersReadIt) {
  trainFirstDay();
  SmallJob job = dayJob(3);
  job.inputs += "\nx.transform = 'log1p'";
  job.modelKeys = "fresh = ['items']";
  EXPECT_THAT(refusalOf(nextDay(job)), HasSubstr("'x' has transform"));
  job.modelKeys = "fresh = ['w']";
  outputOf(nextDay(job));
  job.inputs += "\nid.hash = true";
  EXPECT_THAT(refusalOf(nextDay(job)), HasSubstr("'id' has hash"));
}

TEST_F(InitFrom, ANewInputWithANewTableGetsStatisticsOfItsOwn) {
  SmallJob job = dayJob(3);
  job.rows = "id,x,label\n1,1,9\n1,3,9\n";
  job.inputs += "\nx.transform = 'standardize'";
  trainFirstDay(job);
  job.rows = "id,x,shop,z,label\n1,50,0,10,9\n1,70,1,30,9\n";
  job.inputs += "\nshop.columns = 'shop'\nz = { columns = 'z', transform = 'standardize' }";
  replaceIn(
      job.model, "program @model.forward(",
      "parameter shops : f32[2] = [0, 0]\nprogram @model.forward(%shop: i64[B], %z: f32[B], ");
  replaceIn(job.model, "return %y",
            "%shops = read {parameter = shops} : f32[2]\n%slope = lookup %shops, %shop : f32[B]\n"
            "%more = mul %slope, %z : f32[B]\n%all = add %y, %more : f32[B]\nreturn y = %all");
  outputOf(nextDay(job) + Words{"--out", dir.path("next")});
  outputOf({"export", dir.path("next"), "-o", dir.path("m.onnx")});
  EXPECT_THAT(readText(dir.path("m.features.json")),
              AllOf(HasSubstr(R"({"column":"x","mean":2,"deviation":1})"),
                    HasSubstr(R"({"column":"z","mean":20,"deviation":10})")));
}

TEST_F(InitFrom, AnInputMayGainColumnsOnlyAtItsEnd) {
  const auto job = [](const Words &columns) {
    return SmallJob{.model = fmt::format(R"(
parameter items : f32[3] = [0, 0, 0]
program @model.forward(%ids: i64[B,{0}]) {{
  %items = read {{parameter = items}} : f32[3]
  %rows = lookup %items, %ids : f32[B,{0}]
  %y = reduce_sum %rows {{axes = [1]}} : f32[B]
  return %y
}})",
                                         columns.size()),
                    .rows = "a,b,label\n1,2,1\n",
                    .inputs = fmt::format("ids.columns = ['{}']", fmt::join(columns, "', '"))};
  };
  trainFirstDay(job({"a"}));
  const Finished finished = shardc(nextDay(job({"a", "b"})));
  EXPECT_EQ(finished.status, 0);
  EXPECT_THAT(finished.err, HasSubstr("'ids' now also reads 'b'"));
  EXPECT_THAT(refusalOf(nextDay(job({"b", "a"}))), HasSubstr("has columns"));
}

} // namespace
} // namespace shardc::test

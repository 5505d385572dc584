#include "tests/support/command/command.h"
#include "tests/support/harness/reference.h"
#include "tests/support/harness/small_jobs.h"

#include <cmath>
#include <filesystem>

namespace shardc::test {
namespace {

std::string scoringCase(const std::string &file) {
  return sourcePath("tests/fixtures/cases/" + file);
}

const llvm::json::Value &columnOf(const llvm::json::Value &result, size_t index) {
  return (*result.getAsObject()->getObject("test")->getArray("columns"))[index];
}

// The expected values are scikit-learn's.
TEST(Scoring, EachTaskOfAnOutputHasItsOwnAucOnAnyCluster) {
  const Words run{"run", scoringCase("pooled_auc/job.toml")};
  for (const Words &cluster : {Words{}, onCluster(3, 1)}) {
    const llvm::json::Value result = parseJson(outputOf(run + cluster + Words{"--json"}));
    EXPECT_NEAR(numberAt(columnOf(result, 0), "auc"), 0.5033, 1e-4);
    EXPECT_NEAR(numberAt(columnOf(result, 1), "auc"), 0.4818, 1e-4);
    EXPECT_NEAR(numberAt(result, "test.auc"), (0.5033 + 0.4818) / 2, 1e-4);
    EXPECT_NEAR(numberAt(columnOf(result, 0), "loss") + numberAt(columnOf(result, 1), "loss"),
                2 * numberAt(result, "test.loss"), 1e-5);
  }
  EXPECT_THAT(outputOf(run), testing::ContainsRegex("column 1 .buy.: loss [.0-9]+, auc 0.4818"));
}

TEST(Scoring, OneColumnsMetricSteersEarlyStoppingAndIsLogged) {
  const TempDir dir;
  std::filesystem::copy(scoringCase("pooled_auc"), dir.path());
  std::string text = readText(dir.path("job.toml"));
  text.insert(text.find("test="), "valid = 'test.csv'\n");
  text += "early_stop = { metric = 'columns.1.auc', patience = 1 }\n";
  const llvm::json::Value result =
      parseJson(outputOf({"run", dir.write("job.toml", text), "--json", "--out", dir.path("run")}));
  EXPECT_NEAR(numberAt(result, "early_stop.best"), 0.4818, 1e-4);
  EXPECT_THAT(readText(dir.path("run/metrics.jsonl")), HasSubstr(R"("columns":[{"label":"click")"));
}

TEST(Scoring, EachLossWeighsItsMetricsByItsOwnSampleWeight) {
  const TempDir dir;
  dir.write("model.ir", R"(shardc 1
parameter w : f32[] = [1]
program @model.forward(%x: f32[B]) {
  %w = read {parameter = w} : f32[]
  %y = mul %x, %w : f32[B]
  return %y
})");
  dir.write("rows.csv", "x,label,w\n-2,0,1\n-1,1,2.5\n1,0,0.5\n1,1,3\n3,1,0\n0.5,0,4\n");
  const std::string job = dir.write("job.toml", R"(model.file = "model.ir"
loss = [{ kind = "bce_with_logits", sample_weight = "w" }, { kind = "bce_with_logits" },
        { kind = "mse", sample_weight = "w" }]
optimizer = { rule = "sgd", lr = 0 }
train.batch = 4
[data]
train = "rows.csv"
test = "rows.csv"
inputs = { x.columns = "x", label.columns = "label", w.columns = "w" })");
  for (const Words &cluster : {Words{}, Words{"--trainers", "3"}}) {
    const llvm::json::Value result = parseJson(outputOf(Words{"run", job, "--json"} + cluster));
    EXPECT_NEAR(numberAt(result, "test.outputs.y.auc"), 0.6033057851239668, 1e-9);
    EXPECT_NEAR(numberAt(result, "test.outputs.y.accuracy"), 0.36363636363636365, 1e-9);
    EXPECT_NEAR(numberAt(result, "test.outputs.y#2.auc"), 0.7222222222222222, 1e-9);
    EXPECT_NEAR(numberAt(result, "test.outputs.y#3.rmse"), 1.1870513506545997, 1e-6);
  }
}

TEST(Scoring, SaysWhichClassTheLabelsLack) {
  const TempDir dir;
  const Words run{"run", scoringCase("soft_label_warning/job.toml"), "--test"};
  EXPECT_THAT(shardc(run + Words{scoringCase("soft_label_warning/train.csv")}).err,
              HasSubstr("no scored row has a label of 0.5 or more"));
  EXPECT_THAT(shardc(run + Words{dir.write("high.csv", "x,y\n1,0.7\n2,0.9\n")}).err,
              HasSubstr("no scored row has a label below 0.5"));
}

TEST(Scoring, RefusesALossThatMisreadsItsOutput) {
  const TempDir dir;
  const auto refusal = [&](const std::string &model, const std::string &loss) {
    return refusalOf(
        {"run", dir.write("job.toml", fmt::format(R"(model.file = '{}'
loss = {{ {} }}
optimizer.rule = "sgd"
data = {{ train = '{}', inputs = {{ item.columns = "item", label.columns = "buy" }} }})",
                                                  scoringCase(model), loss,
                                                  scoringCase("init_wrong_loss/train.csv")))});
  };
  EXPECT_THAT(
      refusal("init_wrong_loss/two_outputs.onnx", "kind = 'bce_with_logits', output = 'buy'"),
      AllOf(HasSubstr("job.toml:2"), HasSubstr("'buy' is already a probability"),
            HasSubstr("kind = \"bce\"")));
  EXPECT_THAT(refusal("init_wrong_loss/two_columns.onnx", "kind = 'softmax_cross_entropy'"),
              HasSubstr("'y' is already a probability"));
  EXPECT_THAT(refusalOf({"run", SmallJob{.loss = "kind = 'bce'"}.write(dir)}),
              HasSubstr("'y' is not kept from 0 to 1"));
}

TEST(Scoring, AMixtureOfSoftmaxesGetsNoSecondSoftmax) {
  const TempDir dir;
  const SmallJob job{.model = R"(
parameter u : f32[1,2] = [0, 1]
parameter v : f32[1,2] = [2, 0]
program @model.forward(%x: f32[B,1]) {
  %u = read {parameter = u} : f32[1,2]
  %v = read {parameter = v} : f32[1,2]
  %a = mul %x, %u : f32[B,2]
  %b = mul %x, %v : f32[B,2]
  %p = softmax %a : f32[B,2]
  %q = softmax %b : f32[B,2]
  %both = add %p, %q : f32[B,2]
  %half = constant {value = f32[] 0.5} : f32[]
  %y = mul %both, %half : f32[B,2]
  return %y
})",
                     .loss = "kind = 'softmax_cross_entropy'"};
  const double chance = (1 / (1 + std::exp(-1.0)) + 1 / (1 + std::exp(2.0))) / 2;
  EXPECT_NEAR(numberAt(parseJson(outputOf({"run", job.write(dir), "--json"})), "train_loss"),
              -std::log(chance), 1e-6);
}

} // namespace
} // namespace shardc::test

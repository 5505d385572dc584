// The scenarios of scenario_test.cpp where each of three trainers goes at its own pace. Gradients
// do not depend on the weights, or each has one source, so the order of arrival changes nothing.
#include "tests/support/harness/small_jobs.h"
#include "tests/support/harness/threaded_cluster.h"

namespace shardc::test {
namespace {

using testing::FloatNear;

class PacedScenario : public testing::TestWithParam<ir::Cluster> {
protected:
  Weights weightsAfter(const SmallJob &job) { return train(job.write(dir), GetParam()).weights; }

  /// Matches a weight that the trainers together have moved this far: geo takes their mean.
  static auto movedBy(float total) {
    return FloatNear(GetParam().mode == ir::Mode::Geo ? total / 3 : total, 1e-6);
  }

  TempDir dir;
};

/// The logit is so large that its sigmoid is 1, so with a label of 0 the gradient is x.
SmallJob constantGradientJob(const std::string &rows, const std::string &optimizer) {
  return {.model = R"(
parameter w : f32[] = [0]
program @model.forward(%x: f32[B]) {
  %w = read {parameter = w} : f32[]
  %large = constant {value = f32[] 50} : f32[]
  %product = mul %x, %w : f32[B]
  %y = add %product, %large : f32[B]
  return %y
})",
          .rows = "x,label\n" + rows,
          .loss = "kind = \"bce_with_logits\"",
          .optimizer = "rule = \"sgd\"\nlr = 0.1\n" + optimizer};
}

TEST_P(PacedScenario, EachShareIsABatchOfItsOwn) {
  const SmallJob job = constantGradientJob("1,0\n3,0\n1,0\n5,0\n", "");
  EXPECT_THAT(weightsAfter(job).at("w"), ElementsAre(movedBy(-0.1 * (2 + 1 + 5))));
}

TEST_P(PacedScenario, TheClipIsPerTrainerAndSaysSo) {
  testing::internal::CaptureStderr();
  const Weights weights =
      weightsAfter(constantGradientJob("3,0\n4,0\n0.5,0\n", "clip_global_norm = 1"));
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              AllOf(HasSubstr("warning"), HasSubstr("trainer")));
  EXPECT_THAT(weights.at("w"), ElementsAre(movedBy(-0.1 * (1 + 1 + 0.5))));
}

TEST_P(PacedScenario, TheScheduleCountsExamplesInBatches) {
  SmallJob job = constantGradientJob("1,0\n1,0\n1,0\n",
                                     R"(schedule = { kind = "step", every = 2, factor = 0.5 })");
  job.train = "batch = 3\nepochs = 4";
  // A merged push takes the rate of its first example, and a trainer has only four to merge.
  const bool merges = GetParam().mode == ir::Mode::Async && !GetParam().maxStaleness;
  std::vector<testing::Matcher<float>> outcomes;
  for (int early = 6; early <= (merges ? 9 : 6); ++early)
    outcomes.push_back(movedBy(-0.1F * early - 0.05F * (12 - early)));
  EXPECT_THAT(weightsAfter(job).at("w"), ElementsAre(testing::AnyOfArray(outcomes)));
}

TEST_P(PacedScenario, AnEmptyShareIsNoStep) {
  SmallJob job = constantGradientJob("1,0\n", "");
  job.optimizer = "rule = \"momentum\"\nlr = 0.1\nmomentum = 0.5";
  job.train = "batch = 3\nepochs = 2";
  EXPECT_THAT(weightsAfter(job).at("w"), ElementsAre(movedBy(-0.1 - 0.15)));
}

TEST_P(PacedScenario, PaddingFrozenAndUnusedWeightsStayAsTheyWere) {
  const SmallJob job{.model = R"(
parameter unused : f32[1] = [0.1]
parameter fixed : f32[3] frozen = [0, 0.5, 1]
parameter items : f32[3] = [7, 0, 0]
program @model.forward(%id: i64[B]) {
  %fixed = read {parameter = fixed} : f32[3]
  %items = read {parameter = items} : f32[3]
  %a = lookup %fixed, %id : f32[B]
  %b = lookup %items, %id {padding = [0]} : f32[B]
  %y = add %a, %b : f32[B]
  return %y
})",
                     .rows = "id,label\n0,1\n0,1\n0,1\n0,1\n0,1\n2,4\n",
                     .inputs = "id = { columns = [\"id\"] }",
                     .train = "batch = 3"};
  const Weights weights = weightsAfter(job);
  EXPECT_THAT(weights.at("items"), ElementsAre(7, 0, movedBy(0.6)));
  EXPECT_THAT(weights.at("fixed"), ElementsAre(0, 0.5, 1));
  EXPECT_THAT(weights.at("unused"), ElementsAre(0.1F));
}

TEST_P(PacedScenario, TheTestLossOfARatioDoesNotGrowWithTheTrainers) {
  const SmallJob job{.model = R"(
parameter w : f32[] = [1]
program @model.forward(%x: f32[B], %label: f32[B]) {
  %w = read {parameter = w} : f32[]
  %terms = mul %label, %w : f32[B]
  %top = reduce_sum %terms {axes = [0]} : f32[]
  %bottom = reduce_sum %x {axes = [0]} : f32[]
  %ratio = div %top, %bottom : f32[]
  return %ratio
})",
                     .rows = "x,label\n1,2\n2,4\n3,6\n",
                     .loss = "kind = \"model\"",
                     .optimizer = "rule = \"sgd\"\nlr = 0"};
  std::string text = readText(job.write(dir));
  text.insert(text.find("[data.inputs]"), "test = [\"rows.csv\"]\n");
  const Outcome outcome = train(dir.write("job.toml", text), GetParam());
  EXPECT_DOUBLE_EQ(outcome.result.test.value_or(runtime::TestResult{}).loss, 2);
}

TEST_P(PacedScenario, AHashedTableGetsEveryTrainersRows) {
  SmallJob job = lookupJob("strict");
  job.rows = "id,label\n-1,1\n5,2\n123456789012,3\n";
  job.train += "\n[tables.items]\nkind = \"hashed\"\ninit = { kind = \"zeros\" }";
  EXPECT_THAT(weightsAfter(job).at("items.rows"),
              ElementsAre(movedBy(0.4), movedBy(0.6), movedBy(0.2)));
}

INSTANTIATE_TEST_SUITE_P(Clusters, PacedScenario,
                         testing::Values(asyncCluster(3, 2), asyncCluster(3, 2, 0),
                                         geoCluster(3, 2, 1), geoCluster(3, 2, 3)),
                         [](const auto &info) {
                           return testNameOf(info.param) + std::to_string(info.index);
                         });

} // namespace
} // namespace shardc::test

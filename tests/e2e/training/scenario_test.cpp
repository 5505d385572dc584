// Situations in which parameter servers commonly go wrong, with results worked out by hand.
#include "tests/support/harness/small_jobs.h"
#include "tests/support/harness/threaded_cluster.h"

namespace shardc::test {
namespace {

using testing::FloatEq;

class Scenario : public testing::TestWithParam<ir::Cluster> {
protected:
  Weights weightsAfter(const SmallJob &job) { return train(job.write(dir), GetParam()).weights; }
  std::string errorFrom(const SmallJob &job, Fault fault = Fault::BadInput) {
    return errorOf([&] { weightsAfter(job); }, fault);
  }

  TempDir dir;
};

TEST_P(Scenario, AMeanIsOverTheGlobalBatchAndNotOfTheTrainersMeans) {
  SmallJob job{.rows = "x,label\n1,1\n1,1\n1,1\n1,5\n"};
  EXPECT_THAT(weightsAfter(job).at("w"), ElementsAre(FloatEq(0.4)));
  job.loss += "\nreduction = \"sum\"";
  EXPECT_THAT(weightsAfter(job).at("w"), ElementsAre(FloatEq(1.6)));
}

// With a label of -0.5 and a prediction of 0, a weight's gradient is the mean of its inputs.
constexpr const char *kClipToOne = "rule = \"sgd\"\nlr = 1\nclip_global_norm = 1";

TEST_P(Scenario, TheClipsNormCoversWeightsOnDifferentServers) {
  const SmallJob job{.model = R"(
parameter w : f32[2] = [0, 0]
program @model.forward(%x: f32[B,2]) {
  %w = read {parameter = w} : f32[2]
  %terms = mul %x, %w : f32[B,2]
  %y = reduce_sum %terms {axes = [1]} : f32[B]
  return %y
})",
                     .rows = "a,b,label\n9,0,-0.5\n0,12,-0.5\n0,0,-0.5\n",
                     .optimizer = kClipToOne,
                     .inputs = R"(x = { columns = ["a", "b"] })"};
  EXPECT_THAT(weightsAfter(job).at("w"), ElementsAre(FloatEq(-0.6), FloatEq(-0.8)));
}

TEST_P(Scenario, TheClipsNormCoversARowAfterItsDuplicatesAreSummed) {
  const SmallJob job{.model = R"(
parameter w : f32[] = [0]
parameter items : f32[2] = [0, 0]
program @model.forward(%x: f32[B], %z: f32[B], %id: i64[B]) {
  %w = read {parameter = w} : f32[]
  %items = read {parameter = items} : f32[2]
  %row = lookup %items, %id : f32[B]
  %left = mul %x, %w : f32[B]
  %right = mul %z, %row : f32[B]
  %y = add %left, %right : f32[B]
  return %y
})",
                     .rows = "x,z,id,label\n9,5,1,-0.5\n0,8,1,-0.5\n0,-1,1,-0.5\n",
                     .optimizer = kClipToOne,
                     .inputs = R"(x = { columns = ["x"] }
                                  z = { columns = ["z"] }
                                  id = { columns = ["id"] })"};
  const Weights weights = weightsAfter(job);
  EXPECT_THAT(weights.at("w"), ElementsAre(FloatEq(-0.6)));
  EXPECT_THAT(weights.at("items"), ElementsAre(0, FloatEq(-0.8)));
}

TEST_P(Scenario, TheScheduleTicksOnceForEachStep) {
  // The logit is so large that its sigmoid is 1, and so is the gradient for a label of 0.
  const SmallJob job{.model = R"(
parameter w : f32[] = [0]
program @model.forward(%x: f32[B]) {
  %w = read {parameter = w} : f32[]
  %y = add %x, %w : f32[B]
  return %y
})",
                     .rows = "x,label\n50,0\n50,0\n50,0\n",
                     .loss = "kind = \"bce_with_logits\"",
                     .optimizer = R"(rule = "sgd"
                                     lr = 0.1
                                     schedule = { kind = "step", every = 2, factor = 0.5 })",
                     .train = "batch = 3\nepochs = 4"};
  EXPECT_THAT(weightsAfter(job).at("w"), ElementsAre(FloatEq(-0.3)));
}

/// Predicts the sum of two rows of `items`, of which row 0 is padding. The second batch is all
/// padding.
SmallJob paddedJob(const std::string &optimizer, const std::string &flags = "") {
  return {.model = "parameter items : f32[4] " + flags + R"( = [7, 0, 0, 2]
program @model.forward(%ids: i64[B,2]) {
  %items = read {parameter = items} : f32[4]
  %rows = lookup %items, %ids {padding = [0]} : f32[B,2]
  %y = reduce_sum %rows {axes = [1]} : f32[B]
  return %y
})",
          .rows = "a,b,label\n0,3,1\n3,0,1\n0,3,1\n0,0,5\n0,0,5\n0,0,5\n",
          .optimizer = optimizer,
          .inputs = R"(ids = { columns = ["a", "b"] })",
          .train = "batch = 3"};
}

TEST_P(Scenario, APaddingIdReadsZerosAndItsRowNeverChanges) {
  // Row 3 has a gradient of 2 * (2 - 1), and 0.5 * 2 more from the decay. The first step of Adagrad
  // and of Adam is the rate itself.
  for (const auto &[rule, row3] : {std::pair("sgd", 1.7F), std::pair("momentum", 1.7F),
                                   std::pair("adagrad", 1.9F), std::pair("adam", 1.9F)}) {
    const SmallJob job = paddedJob(fmt::format(
        "rule = \"{}\"\nlr = 0.1\nweight_decay = 0.5\n[optimizer.tables]\nlr = 0.1", rule));
    EXPECT_THAT(weightsAfter(job).at("items"), ElementsAre(7, 0, 0, FloatEq(row3))) << rule;
  }
}

TEST_P(Scenario, APaddingRowOfADenseParameterGetsNoGradient) {
  EXPECT_THAT(weightsAfter(paddedJob("rule = \"sgd\"\nlr = 0.1", "stays_dense")).at("items"),
              ElementsAre(7, 0, 0, FloatEq(1.8)));
}

TEST_P(Scenario, NoRoleWaitsForAGradientThatWillNotCome) {
  const SmallJob job{.model = R"(
parameter unused : f32[2] = [0.1, -7]
parameter fixed : f32[2] = [0.3, 1e-30]
parameter rare : f32[2] = [0, 0]
program @model.forward(%id: i64[B]) {
  %fixed = read {parameter = fixed} : f32[2]
  %rare = read {parameter = rare} : f32[2]
  %a = lookup %fixed, %id : f32[B]
  %b = lookup %rare, %id : f32[B]
  %y = add %a, %b : f32[B]
  return %y
})",
                     .rows = "id,label\n0,0.3\n0,0.3\n0,0.3\n0,0.3\n0,0.3\n1,3\n",
                     .modelKeys = "frozen = [\"fixed\"]",
                     .optimizer = "rule = \"sgd\"\nlr = 0.1\nweight_decay = 0.5",
                     .inputs = "id = { columns = [\"id\"] }",
                     .train = "batch = 3"};
  const Weights weights = weightsAfter(job);
  EXPECT_THAT(weights.at("rare"), ElementsAre(0, FloatEq(0.2)));
  EXPECT_THAT(weights.at("unused"), ElementsAre(0.1F, -7));
  EXPECT_THAT(weights.at("fixed"), ElementsAre(0.3F, 1e-30F));
}

TEST_P(Scenario, AnIdOutsideItsTableIsAnError) {
  for (const auto &[rule, id] :
       {std::pair("from_end", "10"), std::pair("from_end", "-1"), std::pair("strict", "-1")}) {
    SmallJob job = lookupJob(rule);
    job.rows = fmt::format("id,label\n1,1\n2,1\n3,1\n{},1\n", id);
    EXPECT_THAT(errorFrom(job), AllOf(HasSubstr("rows.csv:5"), HasSubstr(fmt::format("id {} ", id)),
                                      HasSubstr("'items'"), HasSubstr("10 rows")));
  }
}

TEST_P(Scenario, ALossThatIsNotFiniteNamesItsStep) {
  const SmallJob job{.rows = "x,label\n1,1\n1,1\n1,1e30\n", .train = "batch = 1"};
  EXPECT_THAT(errorFrom(job, Fault::Failure), AllOf(HasSubstr("step 3"), HasSubstr("not finite")));
}

TEST_P(Scenario, ALabelThatTheLossCannotTakeNamesItsLine) {
  const SmallJob job{.rows = "x,label\n1,1\n1,-1\n", .loss = "kind = \"bce_with_logits\""};
  EXPECT_THAT(errorFrom(job), AllOf(HasSubstr("rows.csv:3"), HasSubstr("label -1")));
}

// With one trainer, async and geo give these results too. paced_scenario_test.cpp has them with
// three.
INSTANTIATE_TEST_SUITE_P(Clusters, Scenario,
                         testing::Values(ir::Cluster{}, syncCluster(3, 2),
                                         syncCluster(3, 2, ir::Layout::SplitDense),
                                         allreduceCluster(3), hybridCluster(3, 2),
                                         shardedCluster(3), asyncCluster(1, 2),
                                         geoCluster(1, 2, 2)),
                         [](const auto &info) { return testNameOf(info.param); });

// Such a dropout has no examples to key its draws by, so the model itself counts the steps.
TEST(DropoutOnWeights, EveryModeDropsWhatLocalDrops) {
  const auto jobDropping = [](double rate) {
    SmallJob job = lookupJob("strict");
    job.model = fmt::format(R"(
parameter items : f32[3,4] = [1, 0, -1, 0.5, 0, 1, 0.5, -1, -0.5, 1, 1, 0]
parameter w : f32[4] = [0.5, -0.5, 0.25, 1]
program @model.forward(%id: i64[B]) {{
  %items = read {{parameter = items}} : f32[3,4]
  %w = read {{parameter = w}} : f32[4]
  %key = step_count : i64[]
  %kept = dropout %w, %key {{rate = {:.1f}, name = kept}} : f32[4]
  %rows = lookup %items, %id {{ids = strict}} : f32[B,4]
  %terms = mul %rows, %kept : f32[B,4]
  %y = reduce_sum %terms {{axes = [1]}} : f32[B]
  return %y
}})",
                            rate);
    job.rows = "id,label\n0,1\n1,0\n2,1\n1,-1\n";
    job.train += "\nepochs = 5";
    return job;
  };
  const TempDir dir;
  const Weights whole = train(jobDropping(0).write(dir)).weights;
  const std::string job = jobDropping(0.5).write(dir);
  const Weights local = train(job).weights;
  EXPECT_GT(largestDifference(local, whole), 1e-2) << "nothing was dropped";
  for (const ir::Cluster &cluster : {syncCluster(3, 2), allreduceCluster(3), hybridCluster(3, 2),
                                     shardedCluster(3), asyncCluster(1, 1, 0), geoCluster(1, 1, 2)})
    EXPECT_LE(largestDifference(train(job, cluster).weights, local), 1e-5) << testNameOf(cluster);
}

} // namespace
} // namespace shardc::test

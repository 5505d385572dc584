#include "ir/forms/binary_form.h"
#include "ir/forms/text_form.h"
#include "passes/analysis/model_graph.h"
#include "tests/support/harness/layered_job.h"
#include "tests/support/harness/reference.h"
#include "tests/support/harness/small_jobs.h"
#include "tests/support/harness/threaded_cluster.h"
#include "tools/driver/load.h"

#include <fmt/format.h>

#include <filesystem>

namespace shardc::test {
namespace {

using ir::Strings;
using testing::UnorderedElementsAreArray;

/// "0>1 a@1" for each send of a step.
Strings sendsOf(const ir::Module &plan) {
  Strings sends;
  for (const ir::Program &program : plan.programs)
    for (const ir::Op &op : program.ops)
      if (program.phase == ir::phase::kStep && op.is("send"))
        sends.push_back(fmt::format("{}>{} {}", program.rank, op.get<int64_t>("to"),
                                    op.get<std::string>("edge").substr(5)));
  return sends;
}

void expectSameAsLocal(const std::string &job, const ir::Cluster &cluster) {
  const Outcome local = train(job), staged = train(job, cluster);
  EXPECT_LE(largestDifference(staged.weights, local.weights), 1e-6);
  EXPECT_EQ(staged.result.examples, local.result.examples);
  EXPECT_NEAR(numberAt(parseJson(toJson(staged.result)), "train_loss"),
              numberAt(parseJson(toJson(local.result)), "train_loss"), 1e-6);
  ASSERT_EQ(staged.result.test.has_value(), local.result.test.has_value());
  if (!local.result.test)
    return;
  EXPECT_EQ(staged.result.test->examples, local.result.test->examples);
  EXPECT_NEAR(staged.result.test->loss, local.result.test->loss, 1e-6);
}

void expectSameAsLocal(const LayeredJob &job, const Strings &sends) {
  const TempDir dir;
  EXPECT_THAT(sendsOf(compile(job.write(dir), job.cluster())), UnorderedElementsAreArray(sends));
  expectSameAsLocal(job.write(dir), job.cluster());
}

TEST(Staged, AChain) {
  expectSameAsLocal({chainOfThree(), {{"first", 0, {"a"}}, {"second", 1, {"b"}}, {"third", 2, {}}}},
                    {"0>1 a@1", "1>2 b@2", "2>1 b@2@GRAD", "1>0 a@1@GRAD", "2>0 loss@0"});
}

TEST(Staged, ACycleOfRanks) {
  expectSameAsLocal(
      {{{"a", {"x", "e"}}, {"b", {"a"}}, {"c", {"b"}}, {"y", {"c"}}},
       {{"out", 0, {"a"}}, {"far", 1, {"b"}}, {"back", 2, {"c"}}, {"home", 0, {"y"}}}},
      {"0>1 a@1", "1>2 b@2", "2>0 c@0", "0>2 c@0@GRAD", "2>1 b@2@GRAD", "1>0 a@1@GRAD"});
}

LayeredJob branches(const std::array<int, 3> &ranks) {
  return {{{"root", {"x", "e"}},
           {"a", {"root"}},
           {"b", {"root"}},
           {"c", {"root"}},
           {"y", {"a", "b", "c"}}},
          {{"parent", 0, {"root"}},
           {"one", ranks[0], {"a"}},
           {"two", ranks[1], {"b"}},
           {"three", ranks[2], {"c"}},
           {"join", 0, {}}}};
}

TEST(Staged, AParentWithItsOwnBranchFirstInTheMiddleOrLast) {
  for (const std::array<int, 3> ranks : {std::array{0, 1, 2}, {1, 0, 2}, {1, 2, 0}}) {
    Strings sends;
    for (size_t branch = 0; branch < ranks.size(); ++branch)
      if (const int rank = ranks[branch]; rank != 0)
        for (const char *send :
             {"0>{0} root@{0}", "{0}>0 {1}@0", "0>{0} {1}@0@GRAD", "{0}>0 root@{0}@GRAD"})
          sends.push_back(fmt::format(fmt::runtime(send), rank, "abc"[branch]));
    expectSameAsLocal(branches(ranks), sends);
  }
}

TEST(Staged, AParentSendsBeforeItRunsItsOwnBranchAndRunsThatBeforeItWaits) {
  const TempDir dir;
  for (const std::array<int, 3> ranks : {std::array{0, 1, 2}, {1, 2, 0}}) {
    const ir::Module plan = compile(branches(ranks).write(dir), stagedCluster(3));
    const ir::Program &parent = *plan.findProgram(ir::Role::Trainer, ir::phase::kEval, 0);
    Strings order;
    for (const ir::Op &op : parent.ops)
      if (op.is("send") || op.is("receive") || op.is("tanh"))
        order.emplace_back(op.name());
    EXPECT_THAT(order, ElementsAre("tanh", "send", "send", "tanh", "receive", "receive", "tanh"));
  }
}

TEST(Staged, TwoRanksThatExchangeValuesInCrossedOrder) {
  expectSameAsLocal({{{"a", {"x"}}, {"b", {"e"}}, {"c", {"b"}}, {"d", {"a"}}, {"y", {"c", "d"}}},
                     {{"left", 0, {"a"}},
                      {"right", 1, {"b"}},
                      {"left again", 0, {"c"}},
                      {"right again", 1, {"y"}}}},
                    {"0>1 a@1", "1>0 b@0", "0>1 c@1", "1>0 c@1@GRAD", "0>1 b@0@GRAD",
                     "1>0 a@1@GRAD", "1>0 loss@0"});
}

TEST(Staged, TwoValuesThatAreUsedInTheOtherOrderThanTheyAreMade) {
  expectSameAsLocal({{{"a", {"x"}}, {"b", {"e"}}, {"c", {"b"}}, {"y", {"c", "a"}}},
                     {{"maker", 1, {"a", "b"}}, {"user", 0, {}}}},
                    {"1>0 a@0", "1>0 b@0", "0>1 a@0@GRAD", "0>1 b@0@GRAD"});
}

TEST(Staged, AValueCrossesOnceForAllStagesOfARankAndNotAtAllWithinOne) {
  LayeredJob job = branches({1, 1, 1});
  job.stages.back().rank = 1;
  expectSameAsLocal(job, {"0>1 root@1", "1>0 root@1@GRAD", "1>0 loss@0"});
  expectSameAsLocal(branches({0, 0, 0}), {});
}

TEST(Staged, AnOpThatTwoStagesNeedBelongsToTheOneThatMustRunFirst) {
  expectSameAsLocal({{{"shared", {"x"}}, {"a", {"shared"}}, {"b", {"a", "shared"}}, {"y", {"b"}}},
                     {{"later", 0, {"b"}}, {"earlier", 1, {"a"}}, {"rest", 0, {}}}},
                    {"1>0 shared@0", "1>0 a@0", "0>1 shared@0@GRAD", "0>1 a@0@GRAD"});
}

/// Both stages read `w` and `items`, and only rank 1 takes the ids that count from the end.
SmallJob tiedJob() {
  return {.model = R"(
parameter w : f32[] = [0.5]
parameter items : f32[3] = [0.1, 0.2, 0.3]
program @model.forward(%x: f32[B], %id: i64[B], %other: i64[B]) {
  %w = read {parameter = w} : f32[]
  %items = read {parameter = items} : f32[3]
  %e = lookup %items, %id {ids = from_end} : f32[B]
  %scaled = mul %x, %w : f32[B]
  %a = add %scaled, %e : f32[B]
  %f = lookup %items, %other {ids = from_end} : f32[B]
  %again = mul %a, %w : f32[B]
  %y = mul %again, %f : f32[B]
  return %y
})",
          .rows = "x,id,other,label\n1,0,2,1\n2,2,1,0\n3,2,2,1\n-1,1,0,2\n",
          .inputs = "x.columns = ['x']\nid.columns = ['id']\nother.columns = ['other']",
          .train = "batch = 3\nepochs = 2\n" + sectionsOf({{"low", 1, {"a"}}, {"high", 0, {}}})};
}

TEST(Staged, ATiedWeightOrTableStaysWithItsFirstStage) {
  const TempDir dir;
  const std::string job = tiedJob().write(dir);
  EXPECT_THAT(sendsOf(compile(job, stagedCluster(2))),
              testing::UnorderedElementsAre("1>0 w@0", "1>0 a@0", "1>0 f@0", "0>1 w@0@GRAD",
                                            "0>1 a@0@GRAD", "0>1 f@0@GRAD"));
  expectSameAsLocal(job, stagedCluster(2));
}

TEST(Staged, NoGradientComesBackToAFrozenStage) {
  const TempDir dir;
  SmallJob job{.model = R"(
parameter fixed : f32[] = [2]
parameter w : f32[] = [0.5]
program @model.forward(%x: f32[B]) {
  %fixed = read {parameter = fixed} : f32[]
  %w = read {parameter = w} : f32[]
  %a = mul %x, %fixed : f32[B]
  %y = mul %a, %w : f32[B]
  return %y
})",
               .rows = "x,label\n1,0\n",
               .modelKeys = "frozen = ['fixed']"};
  job.train += "\n" + sectionsOf({{"low", 1, {"a"}}, {"high", 0, {}}});
  EXPECT_THAT(sendsOf(compile(job.write(dir), stagedCluster(2))), ElementsAre("1>0 a@0"));
  // y is 1, so the gradient is 2 * y * a = 4.
  const Weights weights = train(job.write(dir), stagedCluster(2)).weights;
  EXPECT_THAT(weights.at("w"), ElementsAre(testing::FloatNear(0.1, 1e-6)));
  EXPECT_THAT(weights.at("fixed"), ElementsAre(2));
}

TEST(Staged, BatchNormLandsOnPyTorchsWeightsWhereverItIsCut) {
  const std::string original = referenceFile("batch_norm");
  for (const std::string &cut : passes::cutNamesOf(tools::loadJob(original))) {
    SCOPED_TRACE(cut);
    const TempDir dir;
    std::filesystem::copy(referenceFile("batch_norm", ""), dir.path());
    const std::string job = dir.write(
        "job.toml", readText(original) + sectionsOf({{"low", 1, {cut}}, {"high", 0, {}}}));
    const Outcome outcome = train(job, stagedCluster(2));
    expectReference("batch_norm", outcome.weights, toJson(outcome.result));
  }
}

TEST(Staged, ABadIdOnAnotherRankNamesItsLine) {
  const TempDir dir;
  SmallJob job = tiedJob();
  job.rows += "1,7,0,1\n";
  EXPECT_THAT(errorOf([&] { train(job.write(dir), stagedCluster(2)); }),
              AllOf(HasSubstr("rows.csv:6"), HasSubstr("id 7 ")));
}

TEST(Staged, APlanKeepsItsRanksInBothForms) {
  const TempDir dir;
  const ir::Module plan = compile(branches({1, 0, 2}).write(dir), stagedCluster(3));
  const std::string text = printText(plan);
  EXPECT_THAT(text, HasSubstr("program @trainer.startup() rank 2 {"));
  EXPECT_EQ(printText(ir::parseText(text, "plan.ir")), text);
  ir::writeBinary(plan, dir.path("plan"), IfExists::Refuse);
  EXPECT_EQ(printText(ir::parseBinary(readFile(dir.path("plan")), "plan")), text);
}

} // namespace
} // namespace shardc::test

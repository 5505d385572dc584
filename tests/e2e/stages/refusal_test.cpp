#include "ir/core/op_def.h"
#include "passes/passes.h"
#include "tests/support/harness/layered_job.h"
#include "tests/support/harness/threaded_cluster.h"

#include <algorithm>

namespace shardc::test {
namespace {

std::string refusalOfStages(const std::vector<Stage> &stages, int trainers = 2) {
  const TempDir dir;
  LayeredJob job{chainOfThree(), stages};
  job.layers.insert(job.layers.begin(), {"unused", {"x"}});
  return errorOf([&] { compile(job.write(dir), stagedCluster(trainers)); });
}

TEST(BadStages, AnUnknownValue) {
  EXPECT_THAT(refusalOfStages({{"low", 0, {"b_a.trem"}}, {"high", 1, {}}}),
              AllOf(HasSubstr("job.toml:24: error: the stage 'low' names 'b_a.trem', which is no"),
                    HasSubstr("did you mean 'b_a.term'")));
}

TEST(BadStages, ACycle) {
  EXPECT_THAT(refusalOfStages({{"outer", 0, {"a", "y"}}, {"inner", 1, {"b"}}, {"loss", 0, {}}}),
              HasSubstr("is in a cycle: it needs 'a' from 'outer', which needs 'b' from 'inner'"));
  EXPECT_THAT(refusalOfStages({{"high", 1, {"y"}}, {"low", 0, {"a"}}}),
              AllOf(HasSubstr("the stage 'high' is in a cycle"), HasSubstr("listed last")));
}

TEST(BadStages, RanksThatDoNotFitTheTrainers) {
  const std::vector<Stage> two{{"low", 0, {"a"}}, {"high", 1, {}}};
  EXPECT_THAT(refusalOfStages({{"low", 0, {"a"}}, {"high", 2, {}}}, 3),
              HasSubstr("the stage 'high' is on rank 2, but rank 1 has no stage"));
  EXPECT_THAT(refusalOfStages(two, 3),
              AllOf(HasSubstr("rank 2 of 3 trainers has no stage"), HasSubstr("'high'")));
  EXPECT_THAT(refusalOfStages(two, 1),
              AllOf(HasSubstr("the stage 'high' is on rank 1"), HasSubstr("--trainers 2")));
  EXPECT_THAT(refusalOfStages({}), HasSubstr("the job has no [[stage]]"));
}

TEST(BadStages, ASendToItself) {
  EXPECT_THAT(refusalOfStages({{"low", 0, {"a", "b"}}, {"high", 1, {}}}),
              HasSubstr("the stage 'low' would send 'a' to itself"));
}

TEST(BadStages, ASendThatNobodyReceives) {
  EXPECT_THAT(refusalOfStages({{"low", 0, {"a", "unused"}}, {"high", 1, {}}}),
              HasSubstr("the stage 'low' would send 'unused', which nobody receives"));
}

TEST(BadStages, OutputsThatMakeNoStage) {
  EXPECT_THAT(refusalOfStages({{"low", 0, {}}, {"high", 1, {}}}),
              HasSubstr("the stage 'low' has no `outputs`"));
  EXPECT_THAT(refusalOfStages({{"low", 0, {"x"}}, {"high", 1, {}}}),
              HasSubstr("the stage 'low' names 'x', which every rank reads"));
  EXPECT_THAT(refusalOfStages({{"low", 0, {"a"}}, {"high", 1, {"a"}}}),
              AllOf(HasSubstr("the stage 'high' names 'a'"), HasSubstr("the stage 'low'")));
}

/// A plan in which `maker` on rank 0 sends a and b to `user` on rank 1, for a test to damage.
class EditedPlan : public testing::Test {
protected:
  ir::Program &programOf(int rank, const char *phase = ir::phase::kStep) {
    return *plan_.findProgram(ir::Role::Trainer, phase, rank);
  }
  std::vector<ir::Op>::iterator first(int rank, ir::OpName name,
                                      const char *phase = ir::phase::kStep) {
    return std::ranges::find(programOf(rank, phase).ops, name, &ir::Op::name);
  }
  std::string refusal() const {
    return errorOf([&] { passes::verifyCluster(plan_); });
  }

  TempDir dir_;
  ir::Module plan_ = compile(LayeredJob{{{"a", {"x"}}, {"b", {"e"}}, {"y", {"a", "b"}}},
                                        {{"maker", 0, {"a", "b"}}, {"user", 1, {}}}}
                                 .write(dir_),
                             stagedCluster(2));
};

TEST_F(EditedPlan, ASendToItself) {
  first(0, "send")->attributes["to"] = int64_t{0};
  EXPECT_THAT(refusal(), HasSubstr("of the stage 'maker' is a send to itself"));
}

TEST_F(EditedPlan, ASendThatNobodyReceives) {
  first(1, "receive")->attributes["edge"] = std::string("other");
  EXPECT_THAT(refusal(), HasSubstr("of the stage 'maker' goes to rank 1, where nobody receives"));
}

TEST_F(EditedPlan, AReceiveThatNobodySends) {
  programOf(0).ops.erase(first(0, "send"));
  EXPECT_THAT(refusal(), HasSubstr("of the stage 'user' would wait forever"));
}

TEST_F(EditedPlan, AValueThatCrossesTwice) {
  programOf(1).ops.push_back(*first(1, "send"));
  EXPECT_THAT(refusal(), HasSubstr("of the stage 'user' is the second on its edge"));
}

TEST_F(EditedPlan, EndsOfAnotherSize) {
  programOf(1).values[first(1, "receive")->results.front()].type.shape.back() = 3;
  EXPECT_THAT(refusal(), AllOf(HasSubstr("carries f32[B,2]"), HasSubstr("expects f32[B,3]")));
}

TEST_F(EditedPlan, ReceivesInAnotherOrderThanTheSends) {
  std::iter_swap(first(1, "receive"), first(1, "receive") + 1);
  EXPECT_THAT(refusal(), AllOf(HasSubstr("of the stage 'maker' would deadlock"),
                               HasSubstr("of the stage 'user' is where that rank waits")));
}

TEST_F(EditedPlan, ARankThatSkipsTheNorm) {
  programOf(1).ops.erase(first(1, "sum_ranks"));
  EXPECT_THAT(refusal(), AllOf(HasSubstr("sum_ranks"), HasSubstr("would deadlock")));
}

TEST_F(EditedPlan, AGradientWithNoUpdate) {
  programOf(1).ops.erase(first(1, "adam"));
  EXPECT_THAT(refusal(), HasSubstr("in trainer.step of rank 1 would be lost"));
}

TEST_F(EditedPlan, AReadOfAnotherRanksWeight) {
  first(1, "read")->attributes["parameter"] = std::string("a_x");
  EXPECT_THAT(refusal(), HasSubstr("uses 'a_x', which only rank 0 holds"));
}

TEST_F(EditedPlan, ARankWithNoProgramOrNoLinks) {
  programOf(1, ir::phase::kStartup).ops.erase(first(1, "open_collective", ir::phase::kStartup));
  EXPECT_THAT(refusal(), HasSubstr("trainer.startup of rank 1 has no open_collective"));
  std::erase_if(plan_.programs, [](const ir::Program &program) { return program.rank == 1; });
  EXPECT_THAT(refusal(), HasSubstr("rank 1 has no stage"));
}

} // namespace
} // namespace shardc::test

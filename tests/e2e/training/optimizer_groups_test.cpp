// [[optimizer.group]] and the optimizers' settings, with results worked out by hand.
#include "ir/job/job_file.h"
#include "tests/support/harness/small_jobs.h"
#include "tests/support/harness/threaded_cluster.h"

namespace shardc::test {
namespace {

class OptimizerGroups : public testing::TestWithParam<ir::Cluster> {
protected:
  /// Each weight starts at 1, and gets the gradient 1 in one step.
  std::string jobWith(const std::string &optimizer) {
    return SmallJob{.model = R"(
parameter top.weight : f32[] = [1]
parameter top.bias : f32[] = [1]
parameter low.bias : f32[] = [1]
parameter items : f32[1] = [1]
program @model.forward(%id: i64[B]) {
  %a = read {parameter = top.weight} : f32[]
  %b = read {parameter = top.bias} : f32[]
  %c = read {parameter = low.bias} : f32[]
  %items = read {parameter = items} : f32[1]
  %row = lookup %items, %id : f32[B]
  %one = add %row, %a : f32[B]
  %two = add %one, %b : f32[B]
  %y = add %two, %c : f32[B]
  return %y
})",
                    .rows = "id,label\n0,3.5\n",
                    .optimizer = optimizer,
                    .inputs = "id.columns = 'id'"}
        .write(dir);
  }

  void expectWeights(const std::string &optimizer, const Weights &expected) {
    const std::string job = jobWith(optimizer);
    EXPECT_LT(largestDifference(train(job, GetParam()).weights, expected), 1e-6);
    const ir::Job read = ir::readJob(job);
    EXPECT_EQ(ir::checkedJob(read).optimizer->groups.size(), read.optimizer->groups.size());
  }

  std::string refusal(const std::string &group) {
    return errorOf(
        [&] { compile(jobWith("rule = 'sgd'\n[[optimizer.group]]\n" + group), GetParam()); });
  }

  TempDir dir;
};

TEST_P(OptimizerGroups, TheFirstThatMatchesWinsAndInheritsTheRest) {
  expectWeights(
      R"(rule = "sgd"
                   lr = 0.1
                   weight_decay = 1
                   tables = { rule = "sgd", lr = 0.4 }
                   group = [{ match = "*.bias", weight_decay = 0 },
                            { match = ["top.*", "items"], lr = 0.25 }])",
      {{"top.bias", {0.9}}, {"low.bias", {0.9}}, {"top.weight", {0.5}}, {"items", {0.75}}});
}

TEST_P(OptimizerGroups, AnotherOptimizerInheritsOnlyTheSettingsThatItHas) {
  expectWeights(
      R"(rule = "momentum"
                   lr = 0.1
                   momentum = 0.5
                   nesterov = true
                   group = [{ match = "low.bias", rule = "adagrad", initial_sum = 3 },
                            { match = "items", rule = "sparse_adam", beta2 = 0.75, epsilon = 0.5 }])",
      {{"top.bias", {0.85}}, {"top.weight", {0.85}}, {"low.bias", {0.95}}, {"items", {0.95}}});
}

TEST_P(OptimizerGroups, AGroupThatWouldDoNothingIsRefused) {
  EXPECT_THAT(
      refusal("match = ['top.*', 'lwo.bias']"),
      testing::AllOf(HasSubstr("'lwo.bias', which matches no parameter"), HasSubstr("'low.bias'")));
  EXPECT_THAT(refusal("match = 'top.*'\n[[optimizer.group]]\nmatch = 'top.bias'"),
              HasSubstr("earlier groups take every parameter"));
  EXPECT_THAT(refusal("match = []"), HasSubstr("one or more globs"));
  EXPECT_THAT(refusal("lr = 1"), HasSubstr("match"));
  EXPECT_THAT(refusal("match = '*'\nbeta1 = 0.5"), HasSubstr("sgd has no setting `beta1`"));
}

INSTANTIATE_TEST_SUITE_P(, OptimizerGroups, testing::Values(ir::Cluster{}, syncCluster(2, 2)),
                         [](const auto &info) { return testNameOf(info.param); });

} // namespace
} // namespace shardc::test

// Programs that Paddle 2.6 does not write, made by editing ones that it did.
#include "ir/import/paddle/importer.h"
#include "ir/import/paddle/pairs.h"
#include "ir/import/paddle/reader.h"
#include "ir/import/paddle/training.h"
#include "ir/job/job_file.h"
#include "tests/e2e/paddle/training_cases.h"
#include "tests/support/harness/program_runner.h"

#include <cmath>

namespace shardc::test {
namespace {

using namespace ir::paddle;
using testing::Contains;
using testing::Pair;

ir::paddle::Program load(const std::string &path) { return readProgram(readText(path), path); }

struct Case {
  explicit Case(const std::string &stem)
      : Case(caseFile(stem + ".pdmodel"), caseFile(stem + ".startup.pdmodel")) {}
  Case(const std::string &mainFile, const std::string &startupFile)
      : main(load(mainFile)), startup(load(startupFile)) {}

  std::vector<Node> &nodes() { return main.blocks.front().nodes; }
  auto first(const std::string &type) { return std::ranges::find(nodes(), type, &Node::type); }

  /// With no forward program, which readTraining can do without.
  ir::Module read() const {
    ir::Module module;
    for (const std::string &name : parameterNames(main))
      module.parameters.push_back({.name = name});
    readTraining(module, main, &startup, saved, options);
    return module;
  }
  std::string error() const {
    return errorOf([&] { read(); });
  }

  ir::paddle::Program main, startup;
  ir::ImportOptions options;
  std::map<std::string, std::vector<float>> saved;
};

Node unary(const std::string &type, const std::string &x, const std::string &out,
           int64_t role = role::kOptimize) {
  return {.type = type,
          .label = "added " + type,
          .inputs = {{"X", {x}}},
          .outputs = {{"Out", {out}}},
          .attributes = {{"op_role", role}}};
}

TEST(Paddle1, ResNetHasMomentumL2WarmUpAndSteps) {
  const std::string folder = externalPath("public/paddle/resnet50_train");
  if (folder.empty())
    GTEST_SKIP() << "needs public/paddle/resnet50_train under SHARDC_TEST_DATA";
  const Case resnet(folder + "/trainer_0_main_program.desc",
                    folder + "/trainer_0_startup_program.desc");
  EXPECT_THAT(unsupportedTrainingOps(resnet.main), ElementsAre());
  ir::Module module = resnet.read();
  EXPECT_EQ(module.parameters.size(), 161);
  const ir::Recipe expected{
      .kind = "momentum",
      .settings = {{"lr", 0.1}, {"momentum", 0.9}, {"scheduled", 1}, {"weight_decay", 1e-4}}};
  for (const ir::Parameter &parameter : module.parameters)
    EXPECT_EQ(parameter.update, expected) << parameter.name;

  // From 0.1 to 0.05 over 50,050 steps, and then a tenth at each of four boundaries.
  module.parameters.clear();
  module.programs.front().phase = ir::phase::kStep;
  ProgramRunner schedule(module);
  for (const auto &[step, rate] : std::map<int64_t, double>{{0, 0.1},
                                                            {10'010, 0.09},
                                                            {50'050, 0.05},
                                                            {300'299, 0.05},
                                                            {300'300, 5e-3},
                                                            {600'600, 5e-4},
                                                            {900'899, 5e-5},
                                                            {900'900, 5e-6}}) {
    schedule.state().progress.stepsDone = step;
    schedule.run();
    EXPECT_NEAR(schedule.output("rate").at(0), rate, rate * 1e-6) << step;
  }
}

TEST(Paddle1, TheGlobalNormSquaresAndThenReduces) {
  Case edited("clip_global_norm");
  const ir::Module expected = edited.read();
  for (auto norm = edited.first("squared_l2_norm"); norm != edited.nodes().end();
       norm = edited.first("squared_l2_norm")) {
    const std::string gradient = norm->input("X"), squares = gradient + ".squares";
    *norm = unary("reduce_sum", squares, norm->output("Out"));
    norm->attributes["reduce_all"] = int64_t{1};
    edited.nodes().insert(norm, unary("square", gradient, squares));
  }
  EXPECT_EQ(edited.read().parameters, expected.parameters);
}

TEST(Paddle1, AdamsPowersAdvanceByScaleOps) {
  Case edited("adam");
  edited.first("adam")->outputs.erase("Beta1PowOut");
  const std::string power = edited.first("adam")->input("Beta1Pow");
  edited.nodes().push_back(unary("scale", power, power));
  edited.nodes().back().attributes["scale"] = 0.8;
  EXPECT_EQ(edited.read().parameter("b").update.kind, "adam");
  edited.nodes().back().attributes["scale"] = 0.5;
  EXPECT_THAT(edited.error(), HasSubstr("added scale is no gradient"));
}

TEST(SavedVariables, GiveTheLearningRateEvenIfTheMomentsAreIncomplete) {
  Case resumed("adam");
  resumed.saved = {
      {"learning_rate_0", {0.25}}, {"b_moment1_0", {0, 1, 0}}, {"b_moment2_0", {0, 0, 0}}};
  ir::Module module;
  EXPECT_THAT(warningsOf([&] { module = resumed.read(); }),
              AllOf(HasSubstr("state for 'b', but lack"), Not(HasSubstr("'w'"))));
  EXPECT_THAT(module.parameter("w").update.settings, Contains(Pair("lr", 0.25)));
}

TEST(SavedVariables, WithSomeMomentsDoNotStartTrainingUnlessTheJobNamesAnOptimizer) {
  Case resumed("adam");
  resumed.saved = {{"b_moment1_0", {0, 1, 0}}};
  resumed.options.startsTraining = true;
  EXPECT_THAT(resumed.error(),
              AllOf(HasSubstr("state for 'b', but lack"), HasSubstr("'b_moment2_0'")));
  const ir::Job job = ir::parseJob("optimizer.rule = 'adam'", "job.toml");
  resumed.options.job = &job;
  EXPECT_EQ(warningsOf([&] { resumed.read(); }), "");
}

/// Reads `adam`, whose betas are 0.8 and 0.9, with these saved powers for a `b` of one element.
ir::Module withPowers(float first, float second) {
  Case resumed("adam");
  resumed.saved = {{"b_moment1_0", {1}},
                   {"b_moment2_0", {1}},
                   {"b_beta1_pow_acc_0", {first}},
                   {"b_beta2_pow_acc_0", {second}}};
  ir::Module module;
  for (const std::string &name : parameterNames(resumed.main))
    module.parameters.push_back({.name = name, .initial = Bytes::own(std::vector<float>{0})});
  readTraining(module, resumed.main, &resumed.startup, resumed.saved, {.startsTraining = true});
  return module;
}

TEST(SavedVariables, CountAdamsUpdatesFromItsPowers) {
  const auto count = [](float first, float second) {
    return withPowers(first, second).parameter("b").update.settings.at("initial_updates");
  };
  EXPECT_EQ(count(0.512F, 0.729F), 2);
  EXPECT_EQ(count(0, std::pow(0.9F, 601.0F)), 600);
  EXPECT_GT(count(0, 0), 800);
  EXPECT_THAT(errorOf([] { withPowers(0.8F, 0.729F); }), HasSubstr("are not the same power"));
}

TEST(Refusal, NamesAnUnknownOptimizer) {
  const Case rmsprop("rmsprop");
  EXPECT_THAT(unsupportedTrainingOps(rmsprop.main), ElementsAre("rmsprop"));
  EXPECT_THAT(rmsprop.error(), HasSubstr("(rmsprop"));
}

TEST(Refusal, NamesAnOpThatChangesTheBackwardPass) {
  for (const char *type : {"clip", "scale", "c_allreduce_sum"}) {
    Case edited("sgd");
    const auto tanh = edited.first("tanh_grad");
    const std::string gradient = tanh->input("Out@GRAD");
    edited.nodes().insert(tanh, unary(type, gradient, gradient, role::kBackward));
    EXPECT_THAT(edited.error(), HasSubstr(std::string("added ") + type));
  }
}

TEST(Refusal, NamesAScaledLoss) {
  Case edited("sgd");
  std::ranges::find(edited.nodes(), role::kBackward | role::kLoss, &Node::role)
      ->attributes["value"] = 128.0;
  EXPECT_THAT(edited.error(), HasSubstr("from other than 1"));
}

TEST(Refusal, NamesAnOpBetweenAGradientAndItsOptimizer) {
  Case edited("sgd");
  edited.nodes().insert(edited.first("sgd"), unary("sqrt", "b@GRAD", "b@GRAD"));
  EXPECT_THAT(edited.error(), HasSubstr("added sqrt makes the gradient of 'b'"));
}

TEST(Refusal, NamesANormOfOtherGradients) {
  Case edited("clip_global_norm");
  edited.nodes().erase(edited.first("elementwise_mul"));
  EXPECT_THAT(edited.error(), HasSubstr("clips other gradients than those whose norm it takes"));
}

TEST(Refusal, NamesASecondUpdateAndAnUnknownInput) {
  Case twice("sgd"), skipping("adam");
  const Node repeated = *twice.first("sgd");
  twice.nodes().push_back(repeated);
  EXPECT_THAT(twice.error(), HasSubstr("updates 'b' a second time"));
  skipping.first("adam")->inputs["SkipUpdate"] = {"found_inf"};
  EXPECT_THAT(skipping.error(), HasSubstr("takes `SkipUpdate`"));
}

TEST(Refusal, NamesASwitchWithNoDefault) {
  Case edited("piecewise");
  std::erase_if(edited.nodes(),
                [](const Node &node) { return node.get<int64_t>("sub_block") == 3; });
  EXPECT_THAT(edited.error(), HasSubstr("what an earlier step left in 'learning_rate'"));
}

TEST(Refusal, NamesATrainedParameterThatTheLossDoesNotReach) {
  Case edited("sgd");
  edited.first("elementwise_add")->inputs["Y"] = edited.first("elementwise_add")->inputs["X"];
  EXPECT_THAT(errorOf([&] { importProgram(edited.main, {}); }),
              HasSubstr("trains 'b', to which its loss gives no gradient"));
}

} // namespace
} // namespace shardc::test

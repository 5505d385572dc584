// What the importer makes of a program as a whole, and what it refuses.
#include "ir/import/paddle/importer.h"
#include "ir/import/paddle/lowering.h"
#include "ir/job/job_file.h"
#include "tests/support/harness/program_runner.h"
#include "tests/support/testing.h"

namespace shardc::test {
namespace {

using namespace ir;
using paddle::VarType;

/// A program with the input x of [B,2] and the parameter w of [2,1].
class Sketch : public testing::Test {
protected:
  Sketch() {
    declare({.name = "x", .dims = {-1, 2}});
    declare({.name = "w", .dims = {2, 1}, .persistable = true});
  }

  void declare(const paddle::Variable &variable) {
    program.index[variable.name] = {0, program.blocks[0].variables.size()};
    program.blocks[0].variables.push_back(variable);
  }

  paddle::Node &add(const std::string &type, const paddle::Node::Arguments &inputs,
                    const std::string &output, const std::string &slot = "Out") {
    return program.blocks[0].nodes.emplace_back(
        paddle::Node{.type = type, .label = type, .inputs = inputs, .outputs = {{slot, {output}}}});
  }
  void addProduct() { add("mul", {{"X", {"x"}}, {"Y", {"w"}}}, "y"); }
  void fetch(const std::string &name) { add("fetch", {{"X", {name}}}, "fetch"); }
  void minimize(const std::string &name) {
    add("mean", {{"X", {name}}}, "loss").attributes["op_role"] = paddle::role::kLoss;
  }
  void addList(const std::string &name, int lodLevel = 1) {
    declare({.name = name, .dims = {-1, 1}, .lodLevel = lodLevel});
  }

  Module import() const { return paddle::importProgram(program, options); }
  std::string refusal() const {
    return errorOf([&] { import(); });
  }

  static Strings inputsOf(const Module &module, std::string_view phase = phase::kForward) {
    const Program &found = *module.findProgram(Role::Model, phase);
    Strings inputs;
    for (const ValueId input : found.inputs)
      inputs.push_back(found.nameOf(input) + " " + toString(found.typeOf(input)));
    return inputs;
  }

  paddle::Program program{.file = "main", .blocks = {{}}};
  ImportOptions options;
};

TEST_F(Sketch, FeedsComeInTheOrderOfTheirColumnsAndMayBeUnused) {
  declare({.name = "ids", .dtype = VarType::Int32, .dims = {-1, -1, 2}});
  add("feed", {}, "x").attributes["col"] = int64_t{1};
  add("feed", {}, "ids").attributes["col"] = int64_t{0};
  addProduct();
  fetch("y");
  EXPECT_THAT(refusal(), HasSubstr("'ids' leaves the size of its axis 1 open"));
  options.inputWidths["ids"] = 5;
  EXPECT_THAT(refusal(), HasSubstr("takes a multiple of 2 columns"));
  options.inputWidths["ids"] = 6;
  EXPECT_THAT(inputsOf(import()), ElementsAre("ids i64[B,3,2]", "x f32[B,2]"));
}

TEST_F(Sketch, AnEntryRuleAdmitsRowsByCountOrIsRefused) {
  declare({.name = "ids", .dtype = VarType::Int64, .dims = {-1, 1}});
  add("lookup_table", {{"W", {"w"}}, {"Ids", {"ids"}}}, "y").attributes = {
      {"is_distributed", int64_t{1}},
      {"remote_prefetch", int64_t{1}},
      {"entry", "count_filter_entry:3"}};
  fetch("y");
  options.startsTraining = true;
  EXPECT_EQ(import().parameter("w").admitAfter, 3);

  program.blocks[0].nodes.front().attributes["entry"] = "probability_entry:0.1";
  EXPECT_THAT(refusal(), HasSubstr("set `admit_after`"));
  const Job job = parseJob("tables.w.admit_after = 1", "job.toml");
  options.job = &job;
  EXPECT_NO_THROW(import());
}

TEST_F(Sketch, ALayerNormsScaleStartsAtOne) {
  declare({.name = "scale", .dims = {2}, .persistable = true});
  add("layer_norm", {{"X", {"x"}}, {"Scale", {"scale"}}}, "y", "Y");
  fetch("y");
  EXPECT_EQ(import().parameter("scale").initializer,
            (Recipe{.kind = "constant", .settings = {{"value", 1}}}));
}

TEST_F(Sketch, APosWeightIsNotTrainedWith) {
  add("sigmoid_cross_entropy_with_logits", {{"X", {"x"}}, {"Label", {"x"}}, {"pos_weight", {"x"}}},
      "y");
  fetch("y");
  options.startsTraining = true;
  EXPECT_THAT(refusal(), HasSubstr("does not favour the positives"));
}

TEST_F(Sketch, OneHotRefusesANumberBeyondItsDepthUnlessAllowed) {
  declare({.name = "ids", .dtype = VarType::Int64, .dims = {-1}});
  add("one_hot_v2", {{"X", {"ids"}}}, "y").attributes["depth"] = int64_t{2};
  fetch("y");
  const auto rowsFor = [&](int64_t id) {
    Module module = import();
    module.parameters.clear();
    ProgramRunner runner(module);
    runner.run({&id}, 1);
    return runner.output("y");
  };
  EXPECT_THAT(rowsFor(1), ElementsAre(0, 1));
  EXPECT_THROW(rowsFor(2), Error);
  program.blocks[0].nodes.front().attributes["allow_out_of_range"] = int64_t{1};
  EXPECT_THAT(rowsFor(2), ElementsAre(0, 0));
}

TEST_F(Sketch, OnlyTheLossTakesTheLabelAndMetricsAreLeftOut) {
  declare({.name = "label", .dtype = VarType::Int64, .dims = {-1, 1}});
  addProduct();
  add("sigmoid", {{"X", {"y"}}}, "p");
  add("cast", {{"X", {"label"}}}, "target").attributes["out_dtype"] = int64_t{5};
  add("log_loss", {{"Predicted", {"p"}}, {"Labels", {"target"}}}, "terms", "Loss");
  minimize("terms");
  add("auc", {{"Predict", {"p"}}, {"Label", {"label"}}}, "area", "AUC");
  add("histogram", {{"X", {"p"}}}, "bins");
  const Module module = import();
  EXPECT_THAT(inputsOf(module), ElementsAre("x f32[B,2]"));
  EXPECT_THAT(inputsOf(module, phase::kLoss), ElementsAre("x f32[B,2]", "label i64[B,1]"));
  EXPECT_NE(module.findProgram(Role::Model, phase::kForward)->findOutput("p"), nullptr);
  const Program &loss = *module.findProgram(Role::Model, phase::kLoss);
  EXPECT_EQ(loss.nameOf(loss.findOutput(output::kPrediction)->value), "p");
  EXPECT_EQ(loss.nameOf(loss.findOutput(output::kLabel)->value), "label");
}

TEST_F(Sketch, ListsAreRaggedOnlyWhereTheyArePooled) {
  addList("pooled");
  addList("single");
  add("sequence_pool", {{"X", {"pooled"}}}, "mean");
  add("elementwise_add", {{"X", {"mean"}}, {"Y", {"single"}}}, "y");
  fetch("y");
  EXPECT_THAT(inputsOf(import()),
              ElementsAre("pooled f32[N0,1]", "pooled.lengths i64[B]", "single f32[B,1]"));
}

TEST_F(Sketch, ListsThatArePairedMustBeEquallyLong) {
  addList("a");
  addList("b");
  add("elementwise_mul", {{"X", {"a"}}, {"Y", {"b"}}}, "products");
  add("sequence_pool", {{"X", {"products"}}}, "y");
  fetch("y");
  ProgramRunner runner(import());
  const std::array<float, 3> values{1, 2, 3};
  const std::array<int64_t, 2> lengths{2, 1}, others{1, 2};
  EXPECT_THAT(errorOf([&] {
                runner.run({values.data(), lengths.data(), values.data(), others.data()}, 2);
              }),
              HasSubstr("'b.lengths' is 1 and 'a.lengths' is 2"));
}

TEST_F(Sketch, ASliceOfTheBatchMustCoverIt) {
  add("slice", {{"Input", {"x"}}}, "out").attributes = {
      {"axes", Ints{0}}, {"starts", Ints{0}}, {"ends", Ints{2}}};
  fetch("out");
  ProgramRunner runner(import());
  const std::array<float, 6> x{1, 2, 3, 4, 5, 6};
  runner.run({x.data()}, 2);
  EXPECT_THAT(runner.output(), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(errorOf([&] { runner.run({x.data()}, 3); }), HasSubstr("only the first 2 examples"));
}

TEST_F(Sketch, RefusesAMeanOverRaggedRows) {
  addList("list");
  add("sequence_pool", {{"X", {"list"}}}, "pooled");
  fetch("pooled");
  minimize("list");
  EXPECT_THAT(refusal(), HasSubstr("mean takes a mean over the rows of a ragged value"));
}

TEST_F(Sketch, RefusesListsOfLists) {
  addList("list", 2);
  add("sequence_pool", {{"X", {"list"}}}, "y");
  fetch("y");
  EXPECT_THAT(refusal(), HasSubstr("'list' has lod_level 2"));
}

TEST_F(Sketch, ListsAllUnknownOpsAtOnce) {
  add("lstmp", {{"X", {"x"}}}, "a");
  add("conv3d", {{"X", {"a"}}}, "b");
  add("lstmp", {{"X", {"b"}}}, "c");
  fetch("c");
  EXPECT_THAT(refusal(), HasSubstr("2 unsupported ops: conv3d, lstmp"));
}

TEST_F(Sketch, ListsTheProblemsOfAllBranchesButNotTheirConsequences) {
  add("sequence_mask", {{"X", {"x"}}}, "a", "Y");
  add("reshape2", {{"X", {"a"}}}, "b").attributes["shape"] = Ints{-1, 7};
  add("conv3d", {{"X", {"x"}}}, "c");
  add("pool2d", {{"X", {"x"}}}, "d").attributes["pooling_type"] = "max";
  for (const char *name : {"b", "c", "d"})
    fetch(name);
  EXPECT_THAT(
      paddle::importProblems(program),
      ElementsAre(HasSubstr("has no fixed maxlen"), HasSubstr("needs an input of four axes")));
}

TEST_F(Sketch, AWrittenBatchSizeIsTheBatchUnlessItIsInDoubt) {
  declare({.name = "cube", .dims = {-1, 2, 3}});
  add("reshape2", {{"X", {"cube"}}}, "y").attributes["shape"] = Ints{7, -1};
  fetch("y");
  const auto shape = [&] {
    const Module module = import();
    const Program &forward = module.programs.at(0);
    return toString(forward.typeOf(forward.outputs.at(0).value));
  };
  EXPECT_EQ(shape(), "f32[B,6]");
  program.blocks[0].nodes.front().attributes["shape"] = Ints{14, -1};
  EXPECT_THAT(refusal(), HasSubstr("may be the batch size or 2 times that"));
  const Job job = parseJob("train.batch = 7", "job.toml");
  options.job = &job;
  EXPECT_EQ(shape(), "f32[2*B,3]");
  program.blocks[0].nodes.front().attributes["shape"] = Ints{5, -1};
  EXPECT_THAT(refusal(), HasSubstr("does not go with the job's batch of 7"));
}

TEST_F(Sketch, AStatisticThatHasMovedInThisStepCannotBeRead) {
  for (const char *name : {"scale", "bias", "mean", "variance"})
    declare({.name = name, .dims = {2}, .persistable = true});
  add("batch_norm",
      {{"X", {"x"}},
       {"Scale", {"scale"}},
       {"Bias", {"bias"}},
       {"Mean", {"mean"}},
       {"Variance", {"variance"}}},
      "y", "Y");
  add("elementwise_add", {{"X", {"y"}}, {"Y", {"mean"}}}, "out");
  fetch("out");
  EXPECT_THAT(refusal(), HasSubstr("reads 'mean' after a batch norm has moved it"));
}

TEST_F(Sketch, ASelectionMustEndAndFillItsRows) {
  add("masked_select", {{"X", {"x"}}, {"Mask", {"x"}}}, "some", "Y");
  add("softmax", {{"X", {"some"}}}, "out").attributes["shape"] = Ints{-1, 1};
  fetch("out");
  EXPECT_THAT(refusal(), HasSubstr("reads a masked_select, whose size depends on the data"));
  program.blocks[0].nodes[1].type = "tanh";
  EXPECT_THAT(refusal(), HasSubstr("the output 'out' is a masked_select"));

  program.blocks[0].nodes[1].type = "reshape2";
  ProgramRunner runner(import());
  const auto runOn = [&](std::array<float, 4> x) { runner.run({x.data()}, 2); };
  runOn({0, 1, 1, 0});
  EXPECT_THAT(runner.output(), ElementsAre(1, 1));
  EXPECT_THROW(runOn({1, 1, 1, 0}), Error);
  EXPECT_THROW(runOn({0, 1, 0, 0}), Error);
}

TEST_F(Sketch, ALoopMustEndWhateverTheData) {
  add("mean", {{"X", {"x"}}}, "goes");
  add("while", {{"Condition", {"goes"}}, {"X", {"x"}}}, "y").attributes["sub_block"] = int64_t{1};
  fetch("y");
  program.blocks.emplace_back();
  EXPECT_THAT(refusal(), HasSubstr("has a condition that depends on the data"));
  program.blocks[0].nodes.front() = {
      .type = "fill_constant", .outputs = {{"Out", {"goes"}}}, .attributes = {{"value", 1.0}}};
  EXPECT_THAT(refusal(), HasSubstr("unrolls to more than"));
  program.blocks[1].nodes.push_back({.type = "conv3d"});
  EXPECT_THAT(paddle::unsupportedOps(program), ElementsAre("conv3d"));
}

TEST_F(Sketch, ARaggedLayerNeedsTheLongestList) {
  declare({.name = "list", .dims = {-1, 3}, .lodLevel = 1});
  declare({.name = "gates", .dims = {1, 3}, .persistable = true});
  add("gru", {{"Input", {"list"}}, {"Weight", {"gates"}}}, "y", "Hidden");
  fetch("y");
  EXPECT_THAT(refusal(), HasSubstr("give \"list\" a `max_length`"));
}

TEST_F(Sketch, MultinomialDrawsInProportionToTheWeights) {
  constexpr int64_t kRows = 4000;
  declare({.name = "weights", .dims = {-1, 4}});
  add("multinomial", {{"X", {"weights"}}}, "out");
  fetch("out");
  const std::vector<std::array<float, 4>> weights(kRows, {1, 0, 6, 3});
  for (const int64_t replaces : {0, 1}) {
    program.blocks[0].nodes.front().attributes = {{"num_samples", int64_t{2}},
                                                  {"replacement", replaces}};
    ProgramRunner runner(import());
    runner.run({weights.data()}, kRows);
    const Ints drawn = runner.output<int64_t>();
    std::array<double, 4> shares{};
    double repeats = 0;
    for (int64_t row = 0; row < kRows; ++row) {
      shares.at(drawn[2 * row]) += 1.0 / kRows;
      repeats += drawn[2 * row] == drawn[2 * row + 1] ? 1.0 / kRows : 0;
    }
    EXPECT_THAT(shares, testing::Pointwise(testing::DoubleNear(0.03), {0.1, 0.0, 0.6, 0.3}));
    EXPECT_EQ(std::ranges::count(drawn, 1), 0);
    EXPECT_NEAR(repeats, replaces == 1 ? 0.46 : 0, replaces == 1 ? 0.03 : 0);
  }
}

TEST_F(Sketch, RefusesASecondLoss) {
  addProduct();
  minimize("y");
  minimize("y");
  EXPECT_THAT(refusal(), HasSubstr("has 2 losses"));
}

TEST_F(Sketch, DropsAtRandomAndRefusesUnknownInputs) {
  add("dropout", {{"X", {"x"}}}, "y");
  fetch("y");
  const Module module = import();
  const std::vector<Op> &ops = module.programs.at(0).ops;
  const auto dropout = std::ranges::find(ops, OpName("dropout"), &Op::name);
  ASSERT_NE(dropout, ops.end());
  EXPECT_EQ(dropout->get<double>("rate"), 0.5);
  program.blocks[0].nodes[0].inputs["Noise"] = {"x"};
  EXPECT_THAT(refusal(), HasSubstr("has the input 'Noise'"));
}

TEST_F(Sketch, RefusesStateThatTheForwardOpsChange) {
  addProduct();
  add("scale", {{"X", {"w"}}}, "w");
  fetch("y");
  EXPECT_THAT(refusal(), HasSubstr("scale overwrites 'w'"));
}

TEST_F(Sketch, RefusesIdsThatDependOnAParameter) {
  addProduct();
  add("cast", {{"X", {"y"}}}, "ids").attributes["out_dtype"] = int64_t{3};
  add("lookup_table", {{"W", {"w"}}, {"Ids", {"ids"}}}, "rows");
  fetch("rows");
  EXPECT_THAT(refusal(), HasSubstr("takes ids that depend on a parameter"));
}

TEST_F(Sketch, TablesAreHashedOrDenseAsTheirLookupsSay) {
  declare({.name = "ids", .dtype = VarType::Int64, .dims = {-1, 1}});
  add("lookup_table", {{"W", {"w"}}, {"Ids", {"ids"}}}, "rows");
  fetch("rows");
  auto &attributes = program.blocks[0].nodes[0].attributes;
  const auto kind = [&] {
    const Parameter table = import().parameter("w");
    return std::pair(table.isHashed, table.staysDense);
  };
  attributes["is_sparse"] = int64_t{0};
  EXPECT_EQ(kind(), std::pair(false, true));
  attributes["is_sparse"] = attributes["is_distributed"] = int64_t{1};
  EXPECT_EQ(kind(), std::pair(false, false));
  attributes["remote_prefetch"] = int64_t{1};
  EXPECT_EQ(kind(), std::pair(true, false));
}

TEST_F(Sketch, WithoutBackwardOpsTheFlagFreezesAParameter) {
  addProduct();
  fetch("y");
  EXPECT_FALSE(import().parameter("w").frozen);
  program.blocks[0].variables[1].stopGradient = true;
  EXPECT_TRUE(import().parameter("w").frozen);
}

// 2.6 no longer runs these two, so the expected values are worked out by hand.
TEST_F(Sketch, CosSimAndOneHotOfOldFiles) {
  declare({.name = "ids", .dtype = VarType::Int64, .dims = {-1, 1}});
  add("one_hot", {{"X", {"ids"}}}, "axis").attributes["depth"] = int64_t{2};
  add("cos_sim", {{"X", {"x"}}, {"Y", {"axis"}}}, "out");
  fetch("out");
  ProgramRunner runner(import());
  const std::array<int64_t, 2> ids{0, 1};
  const std::array<float, 4> x{3, 4, 6, -8};
  runner.run({ids.data(), x.data()}, 2);
  EXPECT_THAT(runner.output(), ElementsAre(testing::FloatEq(0.6), testing::FloatEq(-0.8)));
}

TEST(PaddleOpsPage, ListsEveryOp) {
  const std::string page = readText(sourcePath("docs/reference/paddle-ops.md"));
  for (const auto &[type, lowering] : paddle::allLowerings())
    EXPECT_TRUE(page.find(fmt::format("`{}`", type)) != std::string::npos) << type;
}

} // namespace
} // namespace shardc::test

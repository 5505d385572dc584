#include "ir/import/model.h"
#include "ir/import/paddle/pairs.h"
#include "ir/import/paddle/reader.h"
#include "tests/support/testing.h"

namespace shardc::test {
namespace {

using namespace ir;
using namespace std::string_literals;
using Extent = std::variant<int64_t, std::string>;

std::string twin(const std::string &file) {
  return sourcePath("tests/fixtures/paddle/twins/" + file);
}

paddle::Program programAt(const std::string &path) {
  return paddle::readProgram(readText(path), path);
}

Strings namesIn(const std::vector<TensorSummary> &tensors) {
  Strings names;
  for (const TensorSummary &tensor : tensors)
    names.push_back(tensor.name);
  return names;
}

/// Ops, parameters and the parameters' elements.
std::array<int64_t, 3> countsOf(const ModelSummary &summary) {
  int64_t ops = 0, elements = 0;
  for (const auto &[type, count] : summary.ops)
    ops += count;
  for (const TensorSummary &parameter : summary.parameters) {
    int64_t size = 1;
    for (const Extent &extent : parameter.shape)
      size *= std::get<int64_t>(extent);
    elements += size;
  }
  return {ops, std::ssize(summary.parameters), elements};
}

TEST(PaddleFiles, PublicProgramsHaveTheirKnownCounts) {
  const std::string folder = externalPath("public/paddle");
  if (folder.empty())
    GTEST_SKIP() << "SHARDC_TEST_DATA has no public/paddle";
  const std::map<std::string, std::array<int64_t, 3>> counts{
      {"resnet50_train/trainer_0_main_program.desc", {904, 161, 25'557'032}},
      {"resnet50_train/trainer_0_startup_program.desc", {432, 0, 0}},
      {"feed_join/main_program", {59, 19, 2'584'591}},
      {"feed_join/main_program.pbtxt", {59, 19, 2'584'591}},
      {"feed_join/startup_program", {19, 0, 0}},
      {"fit_a_line/main_program", {11, 2, 14}},
      {"fit_a_line/startup_program", {2, 0, 0}},
      {"uci_housing/__model__", {4, 2, 14}},
      {"hi_dnn/__model__", {47, 11, 9'215'019}},
      {"slot_dnn/rec_inference.pdmodel", {1246, 13, 11'077'953}},
      {"goal_lstm/__model__", {43, 27, 110'498}},
      {"custom_gap/custom_gap.pdmodel", {13, 6, 430}}};
  for (const auto &[file, expected] : counts)
    EXPECT_EQ(countsOf(summarizeModel(fmt::format("{}/{}", folder, file))), expected) << file;
}

TEST(PaddleFiles, ATrainingProgramShowsItsFeedsLossAndParameters) {
  const ModelSummary tower = summarizeModel(twin("tower/main_program"));
  EXPECT_THAT(namesIn(tower.inputs), ElementsAre("cvm_input", "label_ctr", "ins_weight"));
  EXPECT_THAT(tower.inputs.at(0).shape, ElementsAre(Extent(-1), Extent(12)));
  EXPECT_THAT(namesIn(tower.outputs), ElementsAre(HasSubstr("mean")));
  // Two layers, and data_norm's three sums.
  EXPECT_EQ(countsOf(tower)[2], 12 * 16 + 16 + 16 + 1 + 3 * 12);
  EXPECT_EQ(tower.ops.at("data_norm_grad"), 1);
}

TEST(PaddleFiles, AnExportShowsItsFeedsAndUnknownOps) {
  const ModelSummary slots = summarizeModel(twin("slots/model.pdmodel"));
  EXPECT_THAT(namesIn(slots.inputs), ElementsAre("2", "3", "4", "5"));
  EXPECT_EQ(slots.inputs.at(0).dtype, "int64");
  EXPECT_EQ(slots.outputs.at(0).dtype, "float32");
  EXPECT_THAT(summarizeModel(twin("convolution/model.pdmodel")).unsupported,
              ElementsAre("cumsum", "flip"));
}

TEST(PaddleFiles, OptimizerStateIsNoParameter) {
  const paddle::Program program = programAt(sourcePath("samples/deepfm/main.pdmodel"));
  EXPECT_THAT(paddle::parameterNames(program),
              ElementsAre("dense_factors", "dense_weights", "id_factors", "id_weights",
                          "linear_0.b_0", "linear_0.w_0", "linear_2.b_0", "linear_2.w_0"));
}

TEST(PaddleFiles, TextSkipsUnknownFieldsAndKeepsEveryKindOfAttribute) {
  const std::string text = R"(# A comment.
blocks {
  vars { name: "w" later: 1 persistable: true
         type { type: SELECTED_ROWS selected_rows { data_type: FP64 dims: 7 dims: 2 } } }
  ops {
    type: "f" later { a: "b" }
    inputs { parameter: "Empty" } outputs { parameter: "Out" arguments: "w" }
    attrs { name: "flags" type: BOOLEANS bools: true bools: false }
    attrs { name: "real" type: SCALAR scalar { type: FLOAT64 r: 0.1 } }
    attrs { name: "axis" type: VAR var_name: "a" }
    attrs { name: "op_callstack" type: STRINGS strings: "File" }
  }
}
version { version: 0 })";
  ASSERT_TRUE(paddle::looksLikePaddle(text));
  const paddle::Program program = paddle::readProgram(text, "main.pbtxt");
  EXPECT_THAT(program.find("w")->dims, ElementsAre(7, 2));
  EXPECT_EQ(paddle::dtypeName(program.find("w")->dtype), "float64");
  const paddle::Node &node = program.nodes().at(0);
  EXPECT_EQ(node.label, "op 0 (f -> 'w')");
  EXPECT_EQ(node.inputs, (paddle::Node::Arguments{{"axis", {"a"}}}));
  EXPECT_THAT(node.get<Ints>("flags"), ElementsAre(1, 0));
  EXPECT_EQ(node.get<double>("real"), 0.1);
  EXPECT_FALSE(node.attributes.contains("op_callstack"));
}

TEST(PaddleFiles, BinarySkipsTheVersionWhereverItIs) {
  const std::string later = "\x12\x02\x08\x00\x1a\x00\xf8\x01\x07"s;
  EXPECT_EQ(paddle::readProgram(readText(twin("line/startup_program")) + later, "p").nodes().size(),
            2U);
}

TEST(PaddleFiles, ATruncatedProgramIsCalledSo) {
  const TempDir dir;
  const std::string whole = readText(twin("line/main_program"));
  for (size_t size = 6; size < whole.size() / 2; size += size / 4) {
    const std::string path = dir.write("main", whole.substr(0, size));
    EXPECT_THAT(errorOf([&] { summarizeModel(path); }),
                HasSubstr(path + ": error: this Paddle program is truncated"));
  }
  EXPECT_THAT(errorOf([] { paddle::readProgram("blocks {\n  idx: 0\n  ops {", "a.pbtxt"); }),
              HasSubstr("a.pbtxt:3: error: this Paddle program is truncated"));
  for (const int block : {0, 1})
    EXPECT_THAT(
        errorOf([&] {
          paddle::readProgram(
              fmt::format("blocks {{ ops {{ attrs {{ type: BLOCK block_idx: {} }} }} }}", block),
              "a");
        }),
        HasSubstr(fmt::format("runs block {} of 1", block)));
}

TEST(PaddleFiles, AreNotConfusedWithOthers) {
  for (const char *text : {"", "\n", "\n\n[model]\n", "blocks = { a = 1 }", "# blocks {\n[model]",
                           "\nshardc 1\n", "\x08\x08\x12\x07pytorch"})
    EXPECT_FALSE(paddle::looksLikePaddle(text)) << text;
  EXPECT_EQ(sniffFile(twin("housing/model.pdmodel")), FileKind::Paddle);
  EXPECT_EQ(sniffFile(twin("housing/model.pdiparams")), FileKind::Other);
}

} // namespace
} // namespace shardc::test

#include "tests/e2e/inputs/jobs.h"
#include "tests/support/harness/weights.h"

namespace shardc::test {
namespace {

std::string listsOf(const std::string &keys, const std::string &cells,
                    const std::string &type = "i64[B,3]") {
  return TextJob{.model = fmt::format("program @model.forward(%x: {0}) {{\n"
                                      "%y = reshape %x {{shape = [B,3]}} : {0}\nreturn %y\n}}",
                                      type),
                 .inputs = "x = { columns = 'a', max_length = 3, " + keys + " }",
                 .rows = "a\n" + cells}
      .predictions();
}

TEST(Padding, ThatAListComesWithIsNoItem) {
  EXPECT_EQ(predictionsOfCase("prepadded_hashed"), "logit\n4\n2\n1\n");
  const std::string hashed = "split = ' ', hash = true, ";
  EXPECT_EQ(listsOf(hashed + "pad = -1", "a -1 -1.0\n"), listsOf(hashed + "pad = -1", "a\n"));
  EXPECT_EQ(listsOf("split = ' ', pad = 0", "1 2 0 0 0\n"), "1,2,0\n");
  EXPECT_EQ(listsOf("split = ' ', pad = 0, clip = [1, 9]", "0 2 0\n", "f32[B,3]"), "1,2,0\n");
}

TEST(Padding, AnItemOfItsNameElsewhereStaysAnItem) {
  const std::string unstated = listsOf("split = ' ', hash = true", "0 7 0\n");
  const std::string zero = unstated.substr(0, unstated.find(','));
  EXPECT_NE(zero, "0");
  EXPECT_THAT(unstated, testing::EndsWith(zero + "\n"));
  EXPECT_THAT(listsOf("split = ' ', hash = true, pad = 0", "0 7 0\n"),
              AllOf(testing::StartsWith(zero), testing::EndsWith(",0\n")));
}

TEST(Padding, MayBeAColumnOfItsOwn) {
  const TextJob job{.model = "program @model.forward(%x: i64[B,2]) {\n"
                             "%y = reshape %x {shape = [B,2]} : i64[B,2]\nreturn %y\n}",
                    .inputs = "x = { columns = ['item', 'b'], hash = true, pad = 0 }",
                    .rows = "item,b\n260,0\n"};
  EXPECT_EQ(job.predictions(), "2729647563966337785,0\n");
}

TEST(Padding, MayGoOnTheLeft) {
  const TempDir dir;
  const std::string job =
      editedCase(dir, "left_padded_history", "max_length", "pad_side = 'left', max_length");
  EXPECT_EQ(outputOf({"predict", job, "--input", dir.path("train.csv")}), "logit\n4\n6\n7\n");
  EXPECT_EQ(listsOf("split = ' ', pad = 9, pad_side = 'left'", "1 2 3 4\n9 9 9 5 9\n"),
            "2,3,4\n9,5,9\n");
}

TEST(PrintedLists, OfPandasGiveTheirIds) {
  const TempDir dir;
  outputOf({"run", casePath("pandas_list_cells", "job.toml"), "--out", dir.path("run")});
  EXPECT_THAT(idsOf(weightsIn(dir.path("run")), "items.weight"), testing::SizeIs(3));
}

TEST(PrintedLists, OfNumbersAreListsWhateverTheSplit) {
  const std::string cells =
      "\"[1, 20]\"\n[ 1 20]\n\"[1,20]\"\n[ 1. 20.]\n\"[1\n 20]\"\n\"(1, 20)\"\n"
      "\"{1,20}\"\n\"[np.int64(1), np.int64(20)]\"\n\"[[1], [20]]\"\n"
      "\"array([ 1, 20], dtype=int32)\"\n\"tensor([ 1, 20])\"\n";
  std::string expected;
  for (int row = 0; row < 11; ++row)
    expected += "1,20,0\n";
  for (const char *keys : {"split = ','", "split = '|'", "split = ' '", "pad = 0"})
    EXPECT_EQ(listsOf(keys, cells + "[]\n"), expected + "0,0,0\n") << keys;
}

TEST(PrintedLists, OfTextsHashAsTheTextsDo) {
  const std::string keys = "split = '|', hash = true";
  const std::string plain = listsOf(keys, "\"New York, NY|Zürich|it's 😀\"\n");
  for (const char *cell :
       {R"("['New York, NY', 'Zürich', ""it's 😀""]")", R"("['New York, NY' 'Zürich' 'it\'s 😀']")",
        R"("[""New York, NY"",""Z\u00fcrich"",""it's \ud83d\ude00""]")"})
    EXPECT_EQ(listsOf(keys, std::string(cell) + "\n"), plain) << cell;
  EXPECT_EQ(listsOf(keys, "\"[Sci Fi, Drama]\"\n"), listsOf(keys, "Sci Fi|Drama\n"));
}

TEST(PrintedLists, AnItemInBracketsIsNone) {
  const std::string keys = "split = '|', hash = true";
  for (const std::string item : {"[UNK]", "(no genres listed)", "(1995)"}) {
    const std::string alone = listsOf(keys, item + "\n");
    EXPECT_THAT(listsOf(keys, item + "|[x]\n"),
                testing::StartsWith(alone.substr(0, alone.find(','))));
  }
}

TEST(PrintedLists, OneThatNumPyShortenedIsRefused) {
  TextJob job{.model = echoOf("i64[B,3]"),
              .inputs = "x = { columns = 'a', max_length = 3 }",
              .rows = "a\n[1 2 ... 9]\n"};
  EXPECT_THAT(job.refusal(), AllOf(HasSubstr("rows.csv:2"), HasSubstr("left values out")));
  job.rows = "a\n1|2\n";
  EXPECT_THAT(job.refusal(), HasSubstr("no 'split'"));
}

TEST(Booleans, AreOneAndZero) {
  const TempDir dir;
  const std::string rows = dir.write("rows.csv", "user,city,price\nu0,Zürich,1\nu1,Málaga,0\n");
  EXPECT_THAT(predictionsOfCase("boolean_feature"),
              testing::StartsWith(
                  outputOf({"predict", casePath("boolean_feature", "job.toml"), "--input", rows})));
  for (const char *type : {"f32[B]", "i64[B]"})
    EXPECT_EQ((TextJob{echoOf(type), "x.columns = 'a'", "a\nTRUE\nfalse\nTrue\n"}).predictions(),
              "1\n0\n1\n");
}

constexpr const char *kScale = "parameter w : f32[] = [0]\nprogram @model.forward(%x: f32[B]) {\n"
                               "%w = read {parameter = w} : f32[]\n%y = mul %x, %w : f32[B]\n"
                               "return %y\n}";

TEST(Labels, AMissingOneIsABadRow) {
  for (const char *keys : {"", ", positive = '1'"})
    for (const char *cell : {"", "NaN", "<NA>", "\\N"}) {
      const TextJob job{.model = kScale,
                        .inputs =
                            fmt::format("x.columns = 'x'\nlabel = {{ columns = 'y'{} }}", keys),
                        .rows = fmt::format("x,y\n1,1\n2,{}\n3,0\n", cell)};
      EXPECT_THAT(job.refusal("run"), AllOf(HasSubstr("rows.csv:3"), HasSubstr("the label")));
    }
}

TEST(Labels, AMinusBesideAPlusOrAStatedValueIsNotMissing) {
  for (const char *keys : {"positive = '+'", "positive = ['+', 'yes'], missing = 0"}) {
    const TempDir dir;
    const TextJob job{.model = kScale,
                      .inputs =
                          fmt::format("x.columns = 'x'\nlabel = {{ columns = 'y', {} }}", keys),
                      .rows = "x,y\n1,+\n1,-\n"};
    outputOf({"run", job.write(dir), "--out", dir.path("run")});
    // The gradient is the mean of -2 * label.
    EXPECT_THAT(weightsIn(dir.path("run")).at("w"), ElementsAre(0.1F));
  }
}

TEST(Standardize, AColumnThatIsConstantInTheFitHasTheScaleOne) {
  const TempDir dir;
  EXPECT_THAT(outputOf({"run", casePath("standardize_late_feature", "job.toml"), "--test",
                        casePath("standardize_late_feature", "train.csv.gz"), "--json"}),
              testing::ContainsRegex("\"auc\": ?1[,\n}]"));
  const TextJob job{echoOf("f32[B]"), "x = { columns = 'a', transform = 'standardize' }",
                    "a\n3\n3\n"};
  EXPECT_EQ(outputOf({"predict", job.write(dir), "--input", dir.write("new.csv", "a\n3\n5\n")}),
            "y\n0\n2\n");
}

} // namespace
} // namespace shardc::test

#include "tests/runtime/data/lists.h"

#include <fmt/format.h>

#include <map>

namespace shardc::test {
namespace {

ListJob libsvmJob(std::string inputs, std::vector<runtime::Feed> feeds) {
  return {.keys = "format = 'libsvm'", .inputs = std::move(inputs), .feeds = std::move(feeds)};
}

TEST(Libsvm, FeaturesFillAVectorFromIndexOne) {
  const ListJob job = libsvmJob("label = {}\nx = {}", {floats("label"), floats("x", 4)});
  EXPECT_THAT(job.read("+1 1:1 4:0.25 \n-1\t3:-2e2  2:1\r\n2.5\n0 2:0.123456789012 3:1"),
              ElementsAre("[1][1 0 0 0.25]", "[-1][0 1 -200 0]", "[2.5][0 0 0 0]",
                          "[0][0 0.12345679 1 0]"));
}

TEST(Libsvm, ARunOfOnesMayHaveAnyLengthAndEndInAnyWay) {
  const ListJob job =
      libsvmJob("indices = {}\nvalues = {}", {ragged(ids("indices")), ragged(floats("values"))});
  std::string row = "-1", indices, values;
  for (int64_t index = 1; index < 10'000'000'000; index += 1 + index / 2) {
    for (const char *last : {"1", "10", "1.5"})
      EXPECT_THAT(job.read(fmt::format("{0} {1}:{2}\n{0} {1}:{2} # 7:1 8:1\n", row, index, last)),
                  AllOf(testing::SizeIs(2),
                        testing::Each(fmt::format("[{}{}][{}{}]", indices, index, values, last))));
    row += fmt::format(" {}:1", index);
    indices += fmt::format("{} ", index);
    values += "1 ";
  }
  for (const char *word : {":1", "x:1", "2x:1", "2 3:1"})
    EXPECT_THAT(job.refusal(fmt::format("1 1:1 {} 9:1\n", word)), HasSubstr("is not a feature's"));
}

TEST(Libsvm, CommentsAndQueries) {
  const ListJob job = libsvmJob("qid = {}\nx = {}", {ids("qid"), floats("x", 2)});
  EXPECT_THAT(job.read("# made by a tool\n3 qid:7 1:2 # 2:9\n #\n1 qid:8 2:5#note\n"),
              ElementsAre("[7][2 0]", "[8][0 5]"));
  EXPECT_THAT(job.refusal("# nothing else\n"), HasSubstr("there are no rows"));
}

TEST(Libsvm, MinusOneIsZeroOnlyForABinaryLoss) {
  ListJob job = libsvmJob("label = {}", {{.name = "label", .width = 1, .isBinary = true}});
  const std::string text = "+1 1:1\n-1 1:1\n-1.0 1:1\n0 1:1\n-2 1:1\n";
  EXPECT_THAT(job.read(text), ElementsAre("[1]", "[0]", "[0]", "[0]", "[-2]"));
  job.inputs = "label = { positive = ['+1', -2] }";
  EXPECT_THAT(job.read(text), ElementsAre("[1]", "[0]", "[0]", "[0]", "[1]"));
  job.inputs = "label = { positive = [-1] }";
  EXPECT_THAT(job.read(text), ElementsAre("[0]", "[1]", "[1]", "[0]", "[0]"));
}

TEST(Libsvm, IndicesAndValuesAreLists) {
  const ListJob job =
      libsvmJob("indices = {}\nvalues = {}\nlast = { columns = 'indices', max_length = 2 }",
                {ragged(ids("indices")), ragged(floats("values")), ids("last", 2)});
  EXPECT_THAT(job.read("1 2:0.5 7:1 12345678901:3\n1\n0 9:1\n"),
              ElementsAre("[2 7 12345678901][0.5 1 3][7 12345678901]", "[][][0 0]", "[9][1][9 0]"));
}

TEST(Libsvm, AbsentFeaturesCountAsZerosInATransform) {
  const ListJob job = libsvmJob("x = { transform = 'standardize' }", {floats("x", 3)});
  EXPECT_THAT(job.read("1 1:4 3:2\n1 3:2\n"), ElementsAre("[1 0 0]", "[-1 0 0]"));
}

TEST(Libsvm, RowsToPredictNeedNoLabel) {
  EXPECT_THAT(libsvmJob("x = {}", {floats("x", 2)}).read("1:3 2:4\n0 2:1\n"),
              ElementsAre("[3 4]", "[0 1]"));
}

TEST(Libsvm, BadRowsNameTheirLineAndCause) {
  ListJob job = libsvmJob("label = {}\nx = {}", {floats("label"), floats("x", 3)});
  for (const auto &[row, cause] : std::vector<std::pair<std::string, std::string>>{
           {"1 4:1", "has feature 4, but input 'x' takes features 1 to 3"},
           {"1 0:1", "first_index = 0"},
           {"1 2:1 3:1 2:5", "feature 2 twice"},
           {"1 2", "'2' is not a feature's index"},
           {"1 -2:1", "'-2:1' is not a feature's index"},
           {"1 2:one", "holds 'one'"},
           {"1 2:", "is empty"},
           {"1 2:1e99", "too large"},
           {"1,2 2:1", "takes one label"},
           {"2:1", "has no label"}})
    EXPECT_THAT(job.refusal("1 1:1\n" + row), AllOf(HasSubstr("data.txt:2: "), HasSubstr(cause)));
  job.keys += "\nfirst_index = 0";
  EXPECT_THAT(job.read("1 0:5 2:6\n"), ElementsAre("[1][5 0 6]"));
}

/// Fields are numbered from 1 after the label, and the others are empty.
std::string criteoRow(std::string_view label, const std::map<int, std::string> &fields) {
  std::string row(label);
  for (int field = 1; field < 40; ++field)
    row.append("\t").append(fields.contains(field) ? fields.at(field) : "");
  return row + "\n";
}

// The ids are the vectors of docs/reference/data.md.
TEST(Criteo, AnyFeatureMayBeEmpty) {
  const ListJob job{.keys = "format = 'criteo'",
                    .inputs = "label = {}\nx = { columns = ['I1', 'I13'], missing = 0.5 }\n"
                              "id = { columns = ['C1', 'C26'], hash = true, namespace = 'city' }",
                    .feeds = {floats("label"), floats("x", 2), ids("id", 2)}};
  const uint64_t empty = 0x43aae4b7a099069e, paris = 0xec75123ddedf7240;
  const std::string rows =
      criteoRow("0", {}) + criteoRow("1", {{1, "-1"}, {13, "70"}, {39, "Paris"}});
  EXPECT_THAT(job.read(rows), ElementsAre(fmt::format("[0][0.5 0.5][{} {}]", empty, empty),
                                          fmt::format("[1][-1 70][{} {}]", empty, paris)));
  EXPECT_THAT(job.refusal(rows + "1\t2\t3\n"), HasSubstr("data.txt:3: error: this row has 3"));
  EXPECT_THAT(job.refusal(rows + criteoRow("", {{1, "1"}})), HasSubstr("'label' is empty"));
}

TEST(Criteo, RowsToPredictNeedNoLabel) {
  const ListJob job{.keys = "format = 'criteo'",
                    .inputs = "x = { columns = ['I1', 'I2'] }",
                    .feeds = {floats("x", 2)}};
  const std::map<int, std::string> fields{{1, "5"}, {2, "6"}};
  EXPECT_THAT(job.read(criteoRow("", fields).substr(1)), ElementsAre("[5 6]"));
  EXPECT_THAT(job.read(criteoRow("1", fields)), ElementsAre("[5 6]"));
}

TEST(CsvKeys, SeparatorAndDecimalSettleWhatTheFileLeavesOpen) {
  ListJob job{.inputs = "x = { columns = ['a', 'b'] }", .feeds = {floats("x", 2)}};
  EXPECT_THAT(job.read("a b\n1 2.5\n"), ElementsAre("[1 2.5]"));
  EXPECT_THAT(job.read("a:b\n1:2.5\n"), ElementsAre("[1 2.5]"));
  EXPECT_THAT(job.refusal("a;b\n1,125;2\n"), HasSubstr("set decimal = \",\""));
  job.keys = "separator = '#'\ndecimal = ','";
  EXPECT_THAT(job.read("a#b\n1,125#2\n"), ElementsAre("[1.125 2]"));
}

// Rows of every length up to several blocks of the splitter's scan, with a separator at every
// position.
TEST(CsvRows, FieldsAreFoundWhereverTheyFall) {
  const ListJob job{.inputs = "x = { columns = ['x', 'y'] }", .feeds = {floats("x", 2)}};
  std::string text = "a,x,b,y\n";
  Lines expected;
  for (int length = 0; length < 200; ++length) {
    text +=
        fmt::format("{},{},{},7\n", std::string(length, 'a'), length, length % 3 == 0 ? "é" : "");
    expected.push_back(fmt::format("[{} 7]", length));
  }
  EXPECT_EQ(job.read(text), expected);
  EXPECT_THAT(job.refusal(text + "1" + std::string(500, ',')), HasSubstr("has 501 fields"));
}

const ListJob kSkipping{.keys = "on_bad_row = 'skip'",
                        .inputs = "x = { columns = 'x', transform = 'standardize' }",
                        .feeds = {floats("x")}};

TEST(SkippedRows, AreCountedOnceAndLeftOutOfStatistics) {
  const TempDir dir;
  const runtime::Dataset dataset =
      kSkipping.open(dir.write("data.txt", "x,y\n100\n1,0\nten,0\n3,0\n100,0,0\n"));
  ::testing::internal::CaptureStderr();
  EXPECT_THAT(readLines(dataset), ElementsAre("[-1]", "[1]"));
  EXPECT_THAT(::testing::internal::GetCapturedStderr(),
              HasSubstr("data.txt:2: warning: skipped 3 bad rows of 5"));
  ::testing::internal::CaptureStderr();
  readLines(dataset, {.epoch = 1});
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
}

TEST(SkippedRows, AreInNoTrainersLocalBatch) {
  const std::string text = "x,y\n1,0\nbad,0\n3,0\n3,0\n,0\n1,0\n";
  EXPECT_THAT(kSkipping.read(text, {.batch = 2, .rank = 0, .trainers = 2}),
              ElementsAre("[-1]", "[1]"));
  EXPECT_THAT(kSkipping.read(text, {.batch = 2, .rank = 1, .trainers = 2}),
              ElementsAre("[1]", "[-1]"));
}

TEST(SkippedRows, CannotBeAllRows) {
  EXPECT_THAT(kSkipping.refusal("x,y\na,0\nb,0\n"),
              AllOf(HasSubstr("data.txt:2: error"), HasSubstr("would skip every row")));
}

} // namespace
} // namespace shardc::test

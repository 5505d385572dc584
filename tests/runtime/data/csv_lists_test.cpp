#include "tests/runtime/data/lists.h"

namespace shardc::test {
namespace {

TEST(CsvLists, ARaggedInputTakesOneValueFromEachColumn) {
  const ListJob job{.inputs = "list = { columns = ['b', 'a'] }\nx = { columns = 'a' }",
                    .feeds = {ragged(ids("list")), floats("x")}};
  EXPECT_THAT(job.read("a,b\n1,2\n3,4\n"), ElementsAre("[2 1][1]", "[4 3][3]"));
}

TEST(CsvLists, SplitGivesAListFromEachCell) {
  const ListJob job{.inputs = "list = { columns = ['a', 'b'], split = '|' }\nx = { columns = 'x' }",
                    .feeds = {ragged(ids("list")), floats("x")}};
  EXPECT_THAT(job.read("a,x,b\n1|2|3,0.5,4\n,1,\n\"5 | 6\",2, \"7||8|\"\r\n"),
              ElementsAre("[1 2 3 4][0.5]", "[][1]", "[5 6 7 8][2]"));
  EXPECT_THAT(job.refusal("a,x,b\n1,1,1\n1|two,1,1\n"),
              HasSubstr("data.txt:3: error: column 'a' holds 'two'"));
  EXPECT_THAT(job.refusal("a,x,b\n1,1,1\n1,1\n"), HasSubstr("data.txt:3: error: this row has 2"));
}

TEST(CsvLists, CommasInAListAreNoDecimalMarks) {
  const ListJob job{.inputs = "list = { columns = 'a', split = ',' }\nx = { columns = 'x' }",
                    .feeds = {ragged(floats("list")), floats("x")}};
  EXPECT_THAT(job.read("a;x\n1,5;1.125\n"), ElementsAre("[1 5][1.125]"));
}

TEST(CsvLists, ElementsOfSeveralValuesMustBeWhole) {
  const ListJob job{.inputs = "pairs = { columns = 'a', split = ' ', transform = 'standardize' }",
                    .feeds = {ragged(floats("pairs", 2))}};
  EXPECT_THAT(job.read("a,n\n1 30  3 10,0\n,0\n"), ElementsAre("[-1 1 1 -1]", "[]"));
  EXPECT_THAT(
      job.refusal("a,n\n1 2 3,0\n"),
      HasSubstr("data.txt:2: error: input 'pairs' takes a multiple of 2 values, but gets 3"));
}

TEST(CsvLists, EachColumnKeepsItsLastValuesAndIsPaddedAtTheEnd) {
  const ListJob job{.inputs = "id = { columns = ['a', 'b'], split = '|', max_length = 3, pad = 9 }",
                    .feeds = {ids("id", 6)}};
  EXPECT_THAT(job.read("a,b\n1|2|3|4|5,6\n,\"1|2|3\"\n"),
              ElementsAre("[3 4 5 6 9 9]", "[9 9 9 1 2 3]"));
}

TEST(CsvLists, PaddingIsNeitherHashedNorTransformedNorFitted) {
  const ListJob job{
      .inputs =
          "id = { columns = 'a', split = '|', max_length = 2, hash = true, namespace = 'item' }\n"
          "x = { columns = 'b', split = '|', max_length = 3, transform = 'standardize' }",
      .feeds = {ids("id", 2), floats("x", 3)}};
  EXPECT_THAT(job.read("a,b\n260,10|30\n"), ElementsAre("[2729647563966337785 0][-1 1 0]"));
}

TEST(CsvLists, OffsetsCountFromTheLocalBatchsFirstValue) {
  const ListJob job{.inputs = "at = { offsets_of = 'bag' }\n"
                              "bag = { columns = 'a', split = '|', max_length = 3 }",
                    .feeds = {ids("at"), ragged(ids("bag"))}};
  const std::string text = "a,n\n1|2,0\n,0\n3|4|5|6,0\n7,0\n";
  EXPECT_THAT(job.read(text), ElementsAre("[0][1 2]", "[2][]", "[2][4 5 6]", "[5][7]"));
  EXPECT_THAT(job.read(text, {.rank = 1, .trainers = 2}), ElementsAre("[0][4 5 6]", "[3][7]"));
}

TEST(CsvLists, PairedListsMustBeEquallyLong) {
  ListJob job{.inputs = "bag = { columns = 'a', split = '|' }\nw = { columns = 'w', split = '|' }",
              .feeds = {ragged(ids("bag")), ragged(floats("w"))}};
  job.feeds.back().pairedWith = "bag";
  EXPECT_THAT(job.read("a,w\n1|2,0.5|2\n"), ElementsAre("[1 2][0.5 2]"));
  EXPECT_THAT(job.refusal("a,w\n1|2,0.5|2\n1|2,3\n3,1|1\n"),
              HasSubstr("data.txt:3: error: input 'w' gets 1 value, but 'bag' gets 2"));
}

TEST(CsvCells, IdsAreUnsignedOnlyForAFeedThatHashesThem) {
  ListJob job{.inputs = "id = { columns = 'id' }", .feeds = {ids("id")}};
  const std::string text = "id\n9223372036854775807\n9223372036854775808\n18446744073709551615.0\n";
  EXPECT_THAT(job.read(text), ElementsAre("[9223372036854775807]", "[9223372036854775808]",
                                          "[18446744073709551615]"));
  job.feeds.front().isUnsigned = false;
  EXPECT_THAT(job.refusal(text), AllOf(HasSubstr("data.txt:3: error"), HasSubstr("2^63 or more")));
}

TEST(CsvCells, WordsForNoValueCountAsMissingWhereThatIsSet) {
  const ListJob job{.inputs = "x = { columns = 'a', missing = 0.5 }\n"
                              "id = { columns = 'a', missing = 3 }",
                    .feeds = {floats("x"), ids("id")}};
  EXPECT_EQ(job.read("a,n\nNA,1\nNaN,1\nnull,1\nNULL,1\n?,1\n,1\n"), Lines(6, "[0.5][3]"));
  EXPECT_THAT(job.refusal("a,n\nnah,1\n"), HasSubstr("holds 'nah', which is not a number"));
}

TEST(CsvOfOnlySeparators, HasNoRowsWhicheverTheyAre) {
  const ListJob job{.keys = "columns = ['a', 'b']",
                    .inputs = "x = { columns = ['a', 'b'] }",
                    .feeds = {floats("x", 2)}};
  for (const char separator : std::string_view(",;\t|:^~\x01\x1F"))
    EXPECT_THAT(job.refusal(fmt::format("{0}{0}\n{0}\n", separator)),
                HasSubstr("there are no rows"))
        << separator;
}

} // namespace
} // namespace shardc::test

#include "tests/runtime/data/lists.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include <sstream>

namespace shardc::test {
namespace {

ListJob multislot() {
  return {.keys = "format = 'multislot'\ncolumns = ['seen', 'unread', 'dense', 'label']",
          .inputs = "seen = {}\nx = { columns = 'dense' }\nlabel = {}",
          .feeds = {ragged(ids("seen")), floats("x", 2), ids("label")}};
}

ListJob slots(const std::string &order = "") {
  return {.keys = "format = 'slots'\n" + (order.empty() ? "" : "slot_order = '" + order + "'"),
          .inputs =
              "seen = { columns = '2' }\nx = { columns = 'dense' }\nlabel = { columns = '1' }",
          .feeds = {ragged(ids("seen")), floats("x", 2), ids("label")}};
}

Lines twoRows() { return {"[12 18446744073709551615 9][0.5 -2][1]", "[7][3 100][0]"}; }

TEST(Multislot, ReadsCountsAndValuesInTheOrderOfColumns) {
  EXPECT_EQ(multislot().read("3 12 18446744073709551615 9 2 a \"b 2 0.5 -2 1 1\n"
                             "1 7 1 c 2 3 1e2 1 0\n"),
            twoRows());
}

TEST(Multislot, UntidySpacesAndLineEndsChangeNothing) {
  EXPECT_EQ(multislot().read("\xEF\xBB\xBF 3\t12  18446744073709551615 9 1 a 2 0.5 -2 1 1 \t\r\n"
                             "\r\n \t\r\n1 7 1 c 2 3 1e2 1\t\t0"),
            twoRows());
}

TEST(Multislot, BadRowsNameTheirLineAndTheOrder) {
  for (const auto &[row, words] : std::initializer_list<std::pair<std::string, std::string>>{
           {"0 1 a 2 1 1 1 0", "slot 'seen' has a count of 0"},
           {"1 7 0 2 1 1 1 0", "slot 'unread' has a count of 0"},
           {"1 7 1 a 1 1 1 0", "input 'x' takes 2 values, but gets 1 from 'dense'"},
           {"1 7 1 a 3 1 1 1 1 0", "input 'x' takes 2 values, but gets 3"},
           {"1 7 1 a 2 1 1", "this row ends before slot 'label'"},
           {"9999999999 7 8", "slot 'seen' has a count of 9999999999, but the row ends after 2"},
           {"1 7 1 a 2 1 1 1 0 1 5", "this row goes on with '1' after its 4 slots"},
           {"1.5 7", "slot 'seen' starts with '1.5', which is no count"},
           {"-1 7", "slot 'seen' starts with '-1', which is no count"},
           {"1 18446744073709551616 1 a 2 1 1 1 0", "column 'seen' holds '18446744073709551616'"},
           {"1 7 1 a 2 1 inf 1 0", "column 'dense' holds 'inf'"},
       })
    EXPECT_THAT(multislot().refusal("1 7 1 a 2 1 1 1 0\n\n" + row),
                AllOf(HasSubstr("data.txt:3: error: " + words),
                      HasSubstr("in the order 'seen', 'unread', 'dense' and 'label'")));
  EXPECT_THAT(multislot().refusal("1:0 2:5\n"), HasSubstr("set format = \"slots\""));
  EXPECT_THAT(multislot().refusal("\n"), HasSubstr("there are no rows"));
}

TEST(Multislot, ARowMayEndOnceTheSlotsThatAreReadHaveCome) {
  ListJob job = multislot();
  job.feeds.pop_back();
  EXPECT_THAT(job.read("1 7 1 a 2 1 2\n1 8 1 a 2 3 4 1 0\n"), ElementsAre("[7][1 2]", "[8][3 4]"));
}

TEST(Multislot, AnEntrysSlotMustBeListed) {
  ListJob job = multislot();
  job.inputs = "seen = {}\nx = { columns = 'dens' }\nlabel = {}";
  EXPECT_THAT(job.refusal("1 7 1 a 2 1 1 1 0"), HasSubstr("did you mean 'dense'?"));
}

TEST(Slots, RepeatsAppendAndUnknownNamesAreSkipped) {
  EXPECT_EQ(slots().read("2:12 1:1 dense:0.5 2:18446744073709551615 log:a:b dense:-2 2:9\n"
                         "dense:3 dense:1e2 1:0 2:7\n"),
            twoRows());
  EXPECT_EQ(slots("value:slot")
                .read("\xEF\xBB\xBF"
                      "12:2  1:1\t0.5:dense 18446744073709551615:2 a:b:log -2:dense 9:2 \r\n\r\n"
                      "\"quote:log 3:dense 1e2:dense 0:1 7:2\t\r\n"),
            twoRows());
}

TEST(Slots, AnAbsentIdIsZeroAndAnAbsentFloatNeedsMissing) {
  const std::string text = "1:1 2:5 dense:1 dense:2\nother:3\n";
  ListJob job = slots();
  EXPECT_THAT(job.refusal(text), AllOf(HasSubstr("data.txt:2: error: this row has no slot 'dense'"),
                                       HasSubstr("missing = 0")));
  job.inputs = "seen = { columns = '2' }\nx = { columns = 'dense', missing = -1 }\n"
               "label = { columns = '1', missing = 4 }";
  EXPECT_THAT(job.read(text), ElementsAre("[5][1 2][1]", "[0][-1 -1][4]"));
}

TEST(Slots, SeveralSlotsFillAnInputInTheEntrysOrder) {
  const ListJob job{.keys = "format = 'slots'",
                    .inputs = "list = { columns = ['b', 'a'] }\nthree = { columns = ['a', 'b'] }",
                    .feeds = {ragged(ids("list")), ids("three", 3)}};
  EXPECT_THAT(job.read("a:1 b:2 a:3\nb:4 b:5\n"), ElementsAre("[2 1 3][1 3 2]", "[4 5 0][0 4 5]"));
}

TEST(Slots, HashAndPositiveReadText) {
  const ListJob job{.keys = "format = 'slots'",
                    .inputs = "city = { hash = true }\nlabel = { positive = 'yes' }",
                    .feeds = {ragged(ids("city")), floats("label")}};
  EXPECT_THAT(
      job.read("city:Paris city:Zürich label:yes\nlabel:no\n"),
      ElementsAre(fmt::format("[{} {}][1]", 0xec75123ddedf7240, 0xea5e24e45af85670), "[0][0]"));
  EXPECT_THAT(job.refusal("label:no\ncity:Paris\n"),
              HasSubstr("data.txt:2: error: this row has no slot 'label'"));
}

TEST(Slots, StandardizeFitsEachPositionOfAFixedInputAndEachSlotOfAList) {
  const ListJob job{.keys = "format = 'slots'",
                    .inputs = "x = { transform = 'standardize' }\n"
                              "list = { columns = ['a', 'b'], transform = 'standardize' }",
                    .feeds = {floats("x", 2), ragged(floats("list"))}};
  EXPECT_THAT(job.read("x:1 x:300 a:2 a:2 a:6 b:50\nx:3 x:100 a:6 b:70\n"),
              ElementsAre("[-1 1][-1 -1 1 -1]", "[1 -1][1 1]"));
}

TEST(Slots, TheOtherOrderIsNamed) {
  // Read backwards, "1:1" still looks like the label.
  EXPECT_THAT(slots().refusal("1:1 40:2 0.5:dense 0.5:dense\n"),
              AllOf(HasSubstr("data.txt:1: error: this file looks like value:slot"),
                    HasSubstr("set slot_order = \"value:slot\"")));
  EXPECT_THAT(slots("value:slot").refusal("1:1 2:40 dense:0.5 dense:0.5\n"),
              HasSubstr("set slot_order = \"slot:value\""));
}

TEST(Slots, AStatedOrderOutweighsAFewChanceMatches) {
  ListJob job{.keys = "format = 'slots'", .inputs = "5 = {}", .feeds = {ids("5")}};
  const std::string text = "5:8 a:5\nb:5\n";
  EXPECT_THAT(job.refusal(text), HasSubstr("looks like value:slot"));
  job.keys += "\nslot_order = 'slot:value'";
  testing::internal::CaptureStderr();
  EXPECT_THAT(job.read(text), ElementsAre("[8]", "[0]"));
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("warning: this file looks like"));
}

TEST(Slots, AFileMustHaveSomeSlotOfTheJob) {
  EXPECT_THAT(slots().read("1:0 dense:7 dense:8\n"), ElementsAre("[0][7 8][0]"));
  EXPECT_THAT(slots().refusal("a:b\n"), HasSubstr("none of the slots that the job reads"));
  EXPECT_THAT(slots().refusal("1 7\n"), HasSubstr("set format = \"multislot\""));
}

TEST(Slots, ShuffledLocalBatchesHoldEveryRowOnce) {
  const ListJob job{.keys = "format = 'slots'", .inputs = "n = {}", .feeds = {ragged(ids("n"))}};
  std::string text;
  Lines expected, shares;
  for (int row = 0; row < 101; ++row) {
    const std::vector<int> list(1 + row % 7, row);
    text += fmt::format("n:{}\n", fmt::join(list, " n:"));
    expected.push_back(fmt::format("[{}]", fmt::join(list, " ")));
  }
  for (int rank = 0; rank < 3; ++rank)
    llvm::append_range(
        shares, job.read(text, {.batch = 10, .rank = rank, .trainers = 3, .shuffleWindow = 32}));
  EXPECT_THAT(shares, testing::UnorderedElementsAreArray(expected));
}

TEST(Slots, ReadsPaddleRecsSampleAsItIs) {
  const std::string file = externalPath("public/data/paddlerec_slots/demo_10");
  if (file.empty())
    GTEST_SKIP() << "SHARDC_TEST_DATA has no PaddleRec sample";
  ListJob job{.keys = "format = 'slots'",
              .inputs = "1 = {}\n3 = {}\n29 = {}",
              .feeds = {floats("1"), ragged(ids("3")), ragged(ids("29"))}};
  EXPECT_THAT(errorOf([&] { job.open(file); }), HasSubstr("looks like value:slot"));
  job.keys += "\nslot_order = 'value:slot'";

  // Each line's words, picked by their ending alone.
  Lines expected;
  std::istringstream text(readText(file));
  for (std::string line; std::getline(text, line);) {
    std::string &row = expected.emplace_back();
    for (const std::string ending : {":1", ":3", ":29"}) {
      Lines values;
      std::istringstream words(line);
      for (std::string word; words >> word;)
        if (word.ends_with(ending))
          values.push_back(word.substr(0, word.size() - ending.size()));
      row += fmt::format("[{}]", fmt::join(values, " "));
    }
  }
  ASSERT_EQ(expected.size(), 10);
  EXPECT_EQ(readLines(job.open(file)), expected);
}

} // namespace
} // namespace shardc::test

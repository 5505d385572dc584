#include "tests/runtime/data/lists.h"

namespace shardc::test {
namespace {

ListJob jsonJob(std::string inputs, std::vector<runtime::Feed> feeds) {
  return {.keys = "format = 'jsonl'", .inputs = std::move(inputs), .feeds = std::move(feeds)};
}

TEST(JsonLines, AValueMeansWhatItsTextMeansInCsv) {
  ListJob job =
      jsonJob("id = { columns = 'u', hash = true }\nn = { columns = 'n' }\n"
              "x = { columns = 'x', missing = -1 }\ny = { columns = 'y', positive = 'True' }",
              {ids("id"), ids("n"), floats("x"), floats("y")});
  const Lines rows = job.read(R"({"u":"Z\u00fcrich","n":18446744073709551557,"x":1e-3,"y":true}
{"y": false, "x": null, "other": {"u": [1]}, "n": "7", "u": 18446744073709551557}

{"u":"2024-01-02","n":3.0,"x":NaN,"y":true}
{"u":null,"n":true,"y":false})");
  job.keys = "";
  EXPECT_EQ(rows, job.read("u,n,x,y\nZürich,18446744073709551557,0.001,True\n"
                           "18446744073709551557,7,,False\n2024-01-02,3,,True\n,1,,False\n"));
}

TEST(JsonLines, AListNeedsNoSplitAndANullListIsEmpty) {
  const std::string_view lines =
      "{\"s\":null}\n{\"s\":[1,2,3]}\n{\"s\":[]}\n{}\n{\"s\":[[4],[5]]}\n";
  EXPECT_THAT(jsonJob("id = { columns = 's' }", {ragged(ids("id"))}).read(lines),
              ElementsAre("[]", "[1 2 3]", "[]", "[]", "[4 5]"));
  const ListJob padded =
      jsonJob("id = { columns = 's', max_length = 2, split = '|' }", {ids("id", 2)});
  EXPECT_THAT(padded.read(lines), ElementsAre("[0 0]", "[2 3]", "[0 0]", "[0 0]", "[4 5]"));
  EXPECT_THAT(padded.read(R"({"s":"6|7"})"), ElementsAre("[6 7]"));
}

TEST(JsonLines, ABadLineIsNamedOrSkipped) {
  ListJob job = jsonJob("x = { columns = 'x' }", {floats("x")});
  for (const auto &[line, cause] : {std::pair(R"({"x":null})", "column 'x' is empty"),
                                    std::pair(R"({"y":1})", "column 'x' is empty"),
                                    std::pair(R"({"x":"a"})", "column 'x' holds 'a'"),
                                    std::pair(R"({"x":[1]})", "column 'x' holds a list"),
                                    std::pair(R"({"x":{"a":1}})", "column 'x' holds an object"),
                                    std::pair(R"({"x":1,"x":2})", "has the key 'x' twice"),
                                    std::pair(R"({"x":1)", "not one whole JSON object"),
                                    std::pair(R"({"x":1}{"x":2})", "not one whole JSON object"),
                                    std::pair(R"({"x":abc})", "not one whole JSON object"),
                                    std::pair("[1]", "not one whole JSON object"),
                                    std::pair("{\"x\":1,\"a\":\"\xFC\"}", "not UTF-8")}) {
    const std::string text = fmt::format("{{\"x\":5}}\r\n{}\n{{\"x\":6}}\n", line);
    job.keys = "format = 'jsonl'";
    EXPECT_THAT(job.refusal(text), AllOf(HasSubstr("data.txt:2: error"), HasSubstr(cause))) << line;
    job.keys += "\non_bad_row = 'skip'";
    EXPECT_THAT(job.read(text), ElementsAre("[5]", "[6]")) << line;
  }
}

TEST(JsonLines, AKeyThatNoLineHasIsRefused) {
  const ListJob job = jsonJob("id = { columns = 'user', hash = true }", {ids("id")});
  EXPECT_THAT(job.refusal("{\"User\":1}\n{\"User\":2}\n"),
              AllOf(HasSubstr("has the key 'user'"), HasSubstr("'User'")));
  EXPECT_EQ(job.read("{}\n{\"user\":2}\n").size(), 2);
}

TEST(JsonLines, AFileOfAnotherFormatGetsItsCause) {
  ListJob job = jsonJob("x = { columns = 'x' }", {floats("x")});
  for (const char *text : {"x,y\n1,2\n", "[{\"x\":1},\n{\"x\":2}]\n", "{\n  \"x\": 1\n}\n"})
    EXPECT_THAT(job.refusal(text), HasSubstr("data.txt:1: error: this line is not one whole JSON"));
  job.keys = "";
  EXPECT_THAT(job.refusal("{\"x\":1,\"y\":2}\n"), HasSubstr("set format = \"jsonl\""));
}

} // namespace
} // namespace shardc::test

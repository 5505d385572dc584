// The limits of docs/reference/limits.md that a file or a flag can pass. Those of links are in
// tests/runtime/net.
#include "tests/support/command/command.h"
#include "tests/support/harness/small_jobs.h"

#include <filesystem>

namespace shardc::test {
namespace {

std::string repeated(std::string_view text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i)
    all += text;
  return all;
}

class Limits : public testing::Test {
protected:
  std::string refusalOfFile(const char *command, const std::string &content) const {
    return refusalOf({command, dir.write("file", content)});
  }
  std::string refusalOfJob(const SmallJob &job) const { return refusalOf({"run", job.write(dir)}); }

  /// The file is a hole after its first bytes, so its size costs nothing.
  std::string hugeFile(std::string_view start, uintmax_t bytes) const {
    std::string path = dir.write("huge", start);
    std::filesystem::resize_file(path, bytes);
    return path;
  }

  TempDir dir;
};

TEST_F(Limits, OfFlags) {
  const Words run{"run", SmallJob().write(dir)};
  for (const char *flag : {"--trainers", "--servers", "--threads"})
    EXPECT_THAT(refusalOf(run + Words{flag, "1025"}), AllOf(HasSubstr(flag), HasSubstr("1024")));
  for (const char *flag : {"--max-staleness", "--geo-steps"})
    EXPECT_THAT(refusalOf(run + Words{flag, "1000000001"}), HasSubstr("1000000000"));
  for (const char *flag : {"--timeout", "--startup-timeout"})
    EXPECT_THAT(refusalOf(run + Words{flag, "10000001"}), HasSubstr("up to 10000000"));
}

TEST_F(Limits, OfAJobsText) {
  EXPECT_THAT(refusalOfFile("run", std::string((16 << 20) + 1, '#')), HasSubstr("limit of 16"));
  const std::string deep = repeated("a.", 200'000) + "a";
  for (const std::string &line : {deep + " = 1", "[" + deep + "]", "x = { " + deep + " = 1 }",
                                  R"(x = { y = """a"""", )" + deep + " = 1 }"})
    EXPECT_THAT(refusalOfFile("run", "# it's a comment\n" + line),
                HasSubstr("file:2: error: this key is over the limit of 32 parts"));
  EXPECT_THAT(refusalOfFile("run", "x = " + std::string(200'000, '[')), HasSubstr("256"));
}

TEST_F(Limits, DotsInValuesAndCommentsAreNoKeys) {
  const std::string dots(40, '.');
  const SmallJob job{.inputs = fmt::format(R"(# {0}
x = {{ columns = ["x"], positive = ["\"{0}", '{0}', """"{0}"""", "1"] }})",
                                           dots)};
  EXPECT_THAT(outputOf({"run", job.write(dir), "--json"}), HasSubstr(R"("steps":1)"));
}

TEST_F(Limits, OfAJobsKeys) {
  EXPECT_THAT(refusalOfJob({.train = "batch = 16_777_217"}), HasSubstr("16777216"));
  EXPECT_THAT(refusalOfJob({.train = "shuffle_window = 16_777_217", .shuffles = true}),
              HasSubstr("16777216"));
  EXPECT_THAT(refusalOfJob({.train = "epochs = 1_000_000_001"}), HasSubstr("1000000000"));
  EXPECT_THAT(refusalOfJob({.inputs = "x = { columns = ['x'], max_length = 1_048_577 }"}),
              HasSubstr("1048576"));
}

TEST_F(Limits, OfTensors) {
  EXPECT_THAT(refusalOfJob({.model = "parameter w : f32[1,1,1,1,1,1,1,1,1]"}),
              HasSubstr("9 dimensions, and the limit is 8"));
  EXPECT_THAT(refusalOfJob({.model = "parameter w : f32[1099511627777]"}),
              HasSubstr("more than 1099511627776 elements"));
}

TEST_F(Limits, OfARow) {
  EXPECT_THAT(refusalOfJob({.rows = "x,label\n1,1\n1," + std::string(1 << 20, '1') + "\n"}),
              AllOf(HasSubstr("rows.csv:3"), HasSubstr("MiB")));
}

TEST_F(Limits, OfModelFiles) {
  for (const char *sample : {"samples/shop/model.onnx", "samples/wide_deep/startup.pdmodel"}) {
    const std::string start = readText(sourcePath(sample)).substr(0, 64);
    EXPECT_THAT(refusalOf({"inspect", hugeFile(start, uintmax_t{1} << 31)}), HasSubstr("2 GiB"));
  }
  EXPECT_THAT(refusalOfFile("inspect", "blocks { idx: 0 " + repeated("a { ", 200'000)),
              HasSubstr("limit of 32"));
}

/// A length-delimited field of protobuf's.
std::string nestedIn(char field, const std::string &message) {
  std::string bytes(1, static_cast<char>(field << 3 | 2));
  size_t size = message.size();
  for (; size >= 128; size >>= 7)
    bytes += static_cast<char>(size | 128);
  return bytes + static_cast<char>(size) + message;
}

TEST_F(Limits, OfSubgraphs) {
  // A graph's node's attribute's graph: three messages for each level.
  const auto withSubgraphs = [](int levels) {
    std::string graph;
    for (int level = 0; level < levels; ++level)
      graph = nestedIn(1, nestedIn(4, "If") + nestedIn(5, nestedIn(6, graph)));
    return "\x08\x08" + nestedIn(7, graph) + nestedIn(8, "\x10\x11");
  };
  EXPECT_THAT(outputOf({"inspect", dir.write("shallow", withSubgraphs(33))}), HasSubstr("If"));
  EXPECT_THAT(refusalOfFile("inspect", withSubgraphs(34)), HasSubstr("nested"));
}

TEST_F(Limits, OfSavedWeights) {
  const auto refusalOfHeader = [&](uint64_t length, const std::string &header) {
    dir.write("w", std::string(reinterpret_cast<const char *>(&length), sizeof length) + header);
    return refusalOfJob({.modelKeys = "weights = 'w'"});
  };
  EXPECT_THAT(refusalOfHeader(100'000'001, "{}"), HasSubstr("the limit is 100000000"));
  const std::string deep = "{\"a\":" + std::string(200'000, '[');
  EXPECT_THAT(refusalOfHeader(deep.size(), deep), HasSubstr("nested"));
}

} // namespace
} // namespace shardc::test

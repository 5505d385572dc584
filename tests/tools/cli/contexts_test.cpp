#include "tests/support/command/command.h"
#include "tests/support/harness/reference.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FormatVariadic.h>

#include <filesystem>

namespace shardc::test {
namespace {

std::string textOf(const llvm::json::Value &value) {
  const std::optional<llvm::StringRef> text = value.getAsString();
  return text ? text->str() : llvm::formatv("{0}", value).str();
}

/// Runs the cases in every .json file of the folder, and counts them.
int expectPaddlesContexts(const std::string &folder, std::string (*locate)(std::string_view)) {
  int count = 0;
  for (const auto &entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().extension() != ".json")
      continue;
    const llvm::json::Value cases = parseJson(readText(entry.path()));
    for (const llvm::json::Value &one : *cases.getAsArray()) {
      const auto field = [&](const char *key) { return *one.getAsObject()->get(key); };
      Words endpoints;
      for (const llvm::json::Value &endpoint : *one.getAsObject()->getArray("endpoints"))
        endpoints.push_back(textOf(endpoint));
      Words words{"contexts",
                  locate(textOf(field("model"))),
                  "--json",
                  "--endpoints",
                  llvm::join(endpoints, ","),
                  "--trainer-id",
                  textOf(field("trainer_id"))};
      for (const char *key : {"mode", "trainers", "layout", "builder"})
        words = words + Words{std::string("--") + key, textOf(field(key))};
      // Printing sorts the keys.
      EXPECT_EQ(textOf(parseJson(outputOf(words))), textOf(field("contexts")))
          << llvm::join(words, " ");
      ++count;
    }
  }
  return count;
}

TEST(Contexts, EqualPaddlesOnPublicPrograms) {
  const std::string folder = externalPath("reference/contexts");
  if (folder.empty() || externalPath("public/paddle").empty())
    GTEST_SKIP() << "SHARDC_TEST_DATA lacks reference/contexts or public/paddle";
  EXPECT_EQ(expectPaddlesContexts(folder, externalPath), 45);
}

TEST(Contexts, EqualPaddlesOnTheSamples) {
  EXPECT_GE(expectPaddlesContexts(sourcePath("tests/fixtures/paddle/contexts"), sourcePath),
            5 * 14);
}

Words contextsOf(const std::string &model, const std::string &builder = "the-one-send",
                 const std::string &mode = "async") {
  return {"contexts", model, "--mode", mode, "--endpoints", "a:1,b:2", "--builder", builder};
}

TEST(Contexts, FindTablesAsThePipelineDoes) {
  const TempDir dir;
  const std::string model = dir.write("model.ir", R"(shardc 1
parameter tied : f32[2,2]
parameter items : f32[5,2]
parameter fixed : f32[2] frozen
parameter bias : f32[2]
program @model.forward(%ids: i64[B]) {
  %items = read {parameter = items} : f32[5,2]
  %tied = read {parameter = tied} : f32[2,2]
  %a = lookup %items, %ids {ids = strict} : f32[B,2]
  %b = lookup %tied, %ids {ids = strict} : f32[B,2]
  %c = matmul %a, %tied : f32[B,2]
  return %b, %c
})");
  EXPECT_EQ(outputOf(contextsOf(model)),
            "  context     kind    table  sections  split         endpoint        origin\n"
            "  Dense@Grad  dense   0      [6]       Dense@Grad    127.0.0.1:6071  bias@GRAD\n"
            "                                                                     tied@GRAD\n"
            "  items@GRAD  sparse  1      [5, 2]    items.block0  a:1             items@GRAD\n"
            "                                       items.block1  b:2\n");
}

TEST(Contexts, AreTheSameForAnOnnxModelWithAnUnknownOp) {
  const TempDir dir;
  const std::string known = referenceFile("deepfm", "model.onnx");
  std::string bytes = readText(known);
  // An op's type is field 4 of its node.
  bytes.replace(bytes.find("\"\x04Relu") + 2, 4, "Relx");
  const std::string unknown = dir.write("model.onnx", bytes);
  EXPECT_THAT(outputOf({"inspect", unknown}), HasSubstr("unsupported\n  Relx"));
  EXPECT_THAT(outputOf(contextsOf(unknown)),
              AllOf(testing::Eq(outputOf(contextsOf(known))), HasSubstr("sparse")));
}

TEST(Contexts, RefuseWhatTheBuildersCannotDo) {
  const std::string mmoe = sourcePath("samples/mmoe/main.pdmodel");
  const std::vector<std::pair<Words, std::string>> cases{
      {contextsOf(mmoe, "the-one-trainer-send", "geo"), mmoe + ": error: in geo"},
      {contextsOf(mmoe, "the-one-sent"), "did you mean 'the-one-send'"},
      {contextsOf(mmoe, "trainer-send", "local"), "no servers"},
      {contextsOf(mmoe, "trainer-send") + Words{"--layout", "split-dense"}, "does not make"},
      {contextsOf(mmoe) + Words{"--layout", "sliced"}, "--builder trainer-send"},
      {contextsOf(mmoe) + Words{"--trainer-id", "1"}, "no trainer 1 among 1 trainer"},
      {contextsOf(mmoe) + Words{"--trainers", "010", "--trainer-id", "011"}, "11 among 10"},
      {contextsOf(mmoe) + Words{"--endpoints", "a:1"}, "'a:1' is listed twice"}};
  for (const auto &[words, cause] : cases)
    EXPECT_THAT(refusalOf(words), HasSubstr(cause));
}

} // namespace
} // namespace shardc::test

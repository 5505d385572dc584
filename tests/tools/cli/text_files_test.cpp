// Whole commands on text files as other programs write them.
#include "tests/support/command/command.h"
#include "tests/support/harness/reference.h"

#include <fmt/core.h>
#include <llvm/ADT/StringExtras.h>

#include <filesystem>

namespace shardc::test {
namespace {

/// A copy of a folder of tests/fixtures/cases, with further keys under [data]. Gives its job.
std::string caseWithKeys(const TempDir &dir, const std::string &name,
                         const std::string &keys = "") {
  std::filesystem::copy(sourcePath("tests/fixtures/cases/" + name), dir.path(),
                        std::filesystem::copy_options::overwrite_existing |
                            std::filesystem::copy_options::recursive);
  std::string job = readText(dir.path("job.toml"));
  return dir.write("job.toml", job.insert(job.find("[data]\n") + 7, keys + "\n"));
}

double examplesOfCase(const std::string &name, const std::string &keys = "") {
  const TempDir dir;
  return numberAt(parseJson(outputOf({"run", caseWithKeys(dir, name, keys), "--json"})),
                  "examples");
}

std::string refusalOfCase(const std::string &name) {
  const TempDir dir;
  return refusalOf({"run", caseWithKeys(dir, name)});
}

TEST(TextFiles, APositiveThatNeverMatchesIsRefused) {
  EXPECT_THAT(refusalOfCase("positive_never_matches"),
              AllOf(HasSubstr("job.toml:18: error"), HasSubstr("'True', 'False'")));
}

TEST(TextFiles, AStrayQuoteIsRefusedUntilQuotingIsOff) {
  EXPECT_THAT(refusalOfCase("tsv_stray_quote"),
              AllOf(HasSubstr("train.tsv:2: error"), HasSubstr("look like whole rows")));
  EXPECT_EQ(examplesOfCase("tsv_stray_quote", "quote = ''"), 5);
}

TEST(TextFiles, SparksQuotesNeedTheKeyThatTheErrorNames) {
  EXPECT_THAT(refusalOfCase("spark_escaped_quotes"), HasSubstr(R"(escape = "\\")"));
  EXPECT_EQ(examplesOfCase("spark_escaped_quotes", R"(escape = "\\")"), 2);
}

TEST(TextFiles, MovieLensNeedsNoKey) { EXPECT_EQ(examplesOfCase("movielens_double_colon"), 20); }

TEST(PredictedLines, ABlankLineOfASingleColumnGetsOne) {
  const TempDir dir;
  const std::string job = caseWithKeys(dir, "predict_misaligned");
  const std::string lines = outputOf({"predict", job, "--input", dir.path("arrow.csv")});
  EXPECT_EQ(llvm::StringRef(lines).count('\n'), 1 + 5);
  const std::string quoted = dir.write("quoted.csv", "hist\n1|2\n\"\"\n3\n\"\"\n4|5\n");
  EXPECT_EQ(lines, outputOf({"predict", job, "--input", quoted}));
}

TEST(PredictedLines, ASkippedRowsIsEmpty) {
  const TempDir dir;
  dir.write("model.ir", "shardc 1\nprogram @model.forward(%x: f32[B]) {\n"
                        "  %y = add %x, %x : f32[B]\n  return %y\n}\n");
  const auto predict = [&](const std::string &keys, const std::string &rows) {
    const std::string job = "model.file = 'model.ir'\ntrain.batch = 2\n[data]\n"
                            "inputs.x.columns = 'x'\n";
    return outputOf({"predict", dir.write("job.toml", job + keys), "--input",
                     dir.write("rows.csv", "a,x\n" + rows)});
  };
  EXPECT_EQ(predict("on_bad_row = 'skip'", "a,?\nb,1\n\nc,2\nd\ne,?\nf,3\nTotal,6\n"),
            "y\n\n2\n4\n\n\n6\n\n");
  EXPECT_EQ(predict("", ",\nb,1\n,\nc,2\n"), "y\n\n2\n\n4\n");
  EXPECT_EQ(predict("inputs.x.missing = 5", "b,1\n,\nc,2\n"), "y\n2\n10\n4\n");
}

} // namespace
} // namespace shardc::test

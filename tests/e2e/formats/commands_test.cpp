// The commands on Parquet, Arrow, JSON Lines and compressed files.
#include "tests/e2e/inputs/jobs.h"
#include "tests/runtime/data/lists.h"
#include "tests/support/harness/weights.h"

namespace shardc::test {
namespace {

std::string misnamed(const std::string &file) { return casePath("misnamed_formats", file); }
std::string tableFile(const std::string &name) {
  return sourcePath("tests/fixtures/tables/" + name);
}

TEST(AnyFormat, GivesTheWeightsOfTheCsvWhateverItsName) {
  const TempDir dir;
  const auto weightsFrom = [&](const std::string &job, const std::string &file) {
    const std::string rows = dir.write(file + ".txt", readText(misnamed(file)));
    EXPECT_THAT(outputOf({"run", job, "--train", rows, "--out", dir.path(file + ".run")}),
                HasSubstr("12 examples"));
    return weightsIn(dir.path(file + ".run"));
  };
  const Weights expected = weightsFrom(misnamed("job.toml"), "ref.csv");
  for (const char *file : {"d.parquet", "ref.csv.zst", "ref.csv.bz2", "ref.csv.xz", "ref.csv.zip"})
    EXPECT_EQ(weightsFrom(misnamed("job.toml"), file), expected) << file;
  EXPECT_THAT(refusalOf({"run", misnamed("job.toml"), "--train", misnamed("d.jsonl")}),
              HasSubstr("format = \"jsonl\""));
  EXPECT_EQ(weightsFrom(editedCase(dir, "misnamed_formats", "[data]", "[data]\nformat = 'jsonl'"),
                        "d.jsonl"),
            expected);
}

TEST(ArrowModule, IsNeededOnlyForColumnarFiles) {
  const TempDir dir;
  const auto without = [&](const Words &words) {
    return Command(words, {"SHARDC_ARROW_MODULE=" + dir.path("absent.so")}).wait();
  };
  EXPECT_EQ(without({"run", misnamed("job.toml")}).status, 0);
  const Finished refused = without({"run", misnamed("job.toml"), "--train", misnamed("d.parquet")});
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(
      refused.err,
      AllOf(HasSubstr("d.parquet: error: Parquet and Arrow files need shardc's Arrow module"),
            HasSubstr("fix: install shardc with")));
}

TEST(Predict, WritesCsvOrParquetWithARowForEachInputRow) {
  const TempDir dir;
  const TextJob job{.model = echoOf("f32[B,2]"),
                    .inputs = "x.columns = ['a', 'b']\n",
                    .rows = "a,b\n?,0\n1,2\n?,0\n3,4.5\n5,6\n?,0\n"};
  const std::string file =
      dir.write("job.toml", "data.on_bad_row = 'skip'\n" + readText(job.write(dir)));
  const Words predict{"predict", file, "--input", dir.path("rows.csv")};
  for (const char *name : {"scores.csv", "scores.parquet"})
    EXPECT_EQ(outputOf(predict + Words{"-o", dir.path(name)}), "");
  EXPECT_EQ(readText(dir.path("scores.csv")), outputOf(predict));
  const ListJob scores{.inputs = "y = { columns = 'y' }", .feeds = {ragged(floats("y"))}};
  EXPECT_THAT(readLines(scores.open(dir.path("scores.parquet"))),
              ElementsAre("[]", "[1 2]", "[]", "[3 4.5]", "[5 6]", "[]"));

  EXPECT_THAT(refusalOf(predict + Words{"-o", dir.path("scores.csv")}),
              HasSubstr("already exists"));
  EXPECT_THAT(refusalOf(predict + Words{"-o", dir.path("scores.txt")}),
              HasSubstr(".csv or .parquet"));
  const std::string before = readText(dir.path("scores.parquet"));
  refusalOf({"predict", job.write(dir), "--input", dir.path("rows.csv"), "-o",
             dir.path("scores.parquet"), "--force"});
  EXPECT_EQ(readText(dir.path("scores.parquet")), before);
}

TEST(Init, TakesListsAndTextsFromTheSchema) {
  const TempDir dir;
  const std::string model = dir.write("model.ir", R"(shardc 1
parameter users : f32[50,1] init normal {std = 0.1}
parameter items : f32[50,1] init normal {std = 0.1}
program @model.forward(%user: i64[B,1], %seen: i64[B,3], %price: f32[B,1]) {
  %users = read {parameter = users} : f32[50,1]
  %items = read {parameter = items} : f32[50,1]
  %a = lookup %users, %user : f32[B,1,1]
  %b = lookup %items, %seen : f32[B,3,1]
  %rows = concat %a, %b {axis = 1} : f32[B,4,1]
  %sum = reduce_sum %rows {axes = [1]} : f32[B,1]
  %logit = mul %sum, %price : f32[B,1]
  %flag = sigmoid %logit : f32[B,1]
  return %flag
})");
  for (const char *name : {"pandas.parquet", "polars.arrow", "spark_parts", "spark_json"}) {
    const std::string job = outputOf({"init", model, "--data", tableFile(name)});
    EXPECT_THAT(job, AllOf(HasSubstr(R"(user = { columns = ["user"], hash = true })"),
                           HasSubstr(R"(seen = { columns = ["seen"], max_length = 3)"),
                           HasSubstr(R"(label = { columns = ["flag"])"), HasSubstr(R"("day")")));
    EXPECT_THAT(outputOf({"run", dir.write("job.toml", job)}), HasSubstr("examples")) << job;
  }
}

} // namespace
} // namespace shardc::test

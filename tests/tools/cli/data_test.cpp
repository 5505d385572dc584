#include "tests/support/command/command.h"
#include "tests/support/harness/reference.h"
#include "tests/support/harness/small_jobs.h"

#include <fmt/core.h>

namespace shardc::test {
namespace {

/// Gives what the model makes of the rows, where `data` is the inside of [data].
std::string predictionsOf(const std::string &program, const std::string &data,
                          const std::string &rows) {
  const TempDir dir;
  dir.write("model.ir", "shardc 1\n" + program);
  return outputOf({"predict", dir.write("job.toml", "model.file = 'model.ir'\n[data]\n" + data),
                   "--input", dir.write("rows.txt", rows)});
}

TEST(Formats, AnEmptyCriteoCountIsZeroByDefault) {
  const std::string rest = std::string(38, '\t') + "\n";
  EXPECT_EQ(predictionsOf("program @model.forward(%I1: f32[B]) {\n"
                          "  %y = add %I1, %I1 : f32[B]\n  return %y\n}\n",
                          "format = 'criteo'", "1\t-3" + rest + "0\t" + rest),
            "y\n-6\n0\n");
}

TEST(Formats, ListsFillAnInputOfAFixedSize) {
  EXPECT_EQ(
      predictionsOf("program @model.forward(%x: f32[B,2,2]) {\n"
                    "  %y = add %x, %x : f32[B,2,2]\n  return %y\n}\n",
                    "inputs.x = { columns = ['a', 'b'], split = ' ', max_length = 2, pad = -1 }",
                    "a,b\n1 2 3,4\n"),
      "y_0,y_1,y_2,y_3\n4,6,8,-2\n");
}

TEST(Formats, ABagWithTooFewWeightsIsABadRow) {
  const TempDir dir;
  dir.write("model.onnx", readText(sourcePath("tests/fixtures/zoo/bag_weighted/script.onnx")));
  dir.write("rows.csv", "ids,weights,label0\n1|2,0.5|1,1\n1|2,0.5,1\n,,0\n");
  std::string job = readText(sourcePath("tests/fixtures/zoo/bag_weighted/job.toml"));
  EXPECT_THAT(refusalOf({"run", dir.write("job.toml", job)}),
              AllOf(HasSubstr("rows.csv:3: error"), HasSubstr("the model pairs them")));
  job.insert(job.find("train = ["), "on_bad_row = 'skip'\n");
  const Finished skipping = shardc({"run", dir.write("job.toml", job), "--json"});
  EXPECT_THAT(skipping.err, HasSubstr("skipped 1 bad row of 3"));
  EXPECT_EQ(numberAt(parseJson(skipping.out), "examples"), 2 * 2);
}

// The run stops after trainer 2 has run out, and while counts of rows are on their way.
TEST(DealtFiles, AResumedRunHasTheSameBits) {
  const TempDir dir;
  for (const int file : {0, 1, 2}) {
    std::string rows = "x,label\n";
    for (int row = 0; row < std::array{70, 45, 7}[file]; ++row)
      rows += fmt::format("0.{},{}\n", row * 37 % 100, (row + file) % 5);
    dir.write(fmt::format("part_{}.csv", file), rows);
  }
  SmallJob().write(dir);
  const std::string job = dir.write("job.toml", R"(model.file = "model.ir"
loss.kind = "mse"
optimizer = { rule = "adam", lr = 0.1 }
train = { batch = 6, epochs = 2, shuffle_window = 16 }
[data]
train = "part_*.csv"
shard = "files"
inputs = { x.columns = "x", label.columns = "label" }
)");
  const auto run = [&](const char *out, int trainers = 3) {
    return Words{"run", job, "--out", dir.path(out), "--json"} + onCluster(trainers, 1);
  };
  EXPECT_EQ(numberAt(parseJson(outputOf(run("whole"))), "examples"), 2 * 122);
  outputOf(run("parts") + Words{"--steps", "11"});
  EXPECT_THAT(refusalOf(run("parts", 2) + Words{"--resume"}), HasSubstr("by file on 3 trainers"));
  outputOf(run("parts") + Words{"--resume"});
  EXPECT_EQ(weightsIn(dir.path("parts")), weightsIn(dir.path("whole")));
}

} // namespace
} // namespace shardc::test

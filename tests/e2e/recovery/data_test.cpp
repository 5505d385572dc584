// Runs whose data files are mended, moved or changed between their starts.
#include "runtime/checkpoint/checkpoint.h"
#include "tests/e2e/recovery/runs.h"

#include <unistd.h>

#include <filesystem>
#include <fstream>

namespace shardc::test {
namespace {

namespace fs = std::filesystem;

/// The loss is the sum of visits[x], so SGD at 1 counts each row's visits down from 0.
class Visits : public Runs {
protected:
  static constexpr int kRowsInAFile = 30, kAllRows = 3 * kRowsInAFile;

  Visits() {
    std::string zeros = "0";
    for (int row = 1; row < kAllRows; ++row)
      zeros += ", 0";
    dir.write("model.ir", "shardc 1\nparameter visits : f32[90] = [" + zeros + R"(]
program @model.forward(%x: i64[B]) {
  %visits = read {parameter = visits} : f32[90]
  %found = lookup %visits, %x : f32[B]
  %negated = neg %found : f32[B]
  %y = neg %negated : f32[B]
  return %y
})");
    for (const int day : {0, 1, 2})
      writeDay(day);
    writeJob("");
  }

  void writeJob(std::string_view dataKeys, int epochs = 1) const {
    dir.write("job.toml", fmt::format(R"(model.file = "model.ir"
loss = {{ kind = "model", reduction = "sum" }}
optimizer = {{ rule = "sgd", lr = 1 }}
train = {{ batch = 6, shuffle_window = 25, epochs = {} }}
stage = [{{ name = "a", rank = 0, outputs = ["found"] }}, {{ name = "b", rank = 1 }}]
[data]
train = "day_*.csv"
inputs.x.columns = "x"
{})",
                                      epochs, dataKeys));
  }

  std::string dayFile(int day) const { return dir.path(fmt::format("day_{}.csv", day)); }

  /// With `other` in place of the line of the row `odd`.
  void writeDay(int day, int odd = -1, std::string_view other = "") const {
    std::ofstream file(dayFile(day));
    file << "name,x\n";
    for (int row = day * kRowsInAFile; row < (day + 1) * kRowsInAFile; ++row)
      file << (row == odd ? std::string(other) : fmt::format("r,{}\n", row));
  }

  void expectEachRow(const std::string &out, const std::string &result, int epochs,
                     int leftOut = -1, double visit = 1) const {
    EXPECT_EQ(numberAt(parseJson(result), "examples"), epochs * (kAllRows - (leftOut < 0 ? 0 : 1)));
    const std::vector<float> visits = weightsOf(out).at("visits");
    for (int row = 0; row < kAllRows; ++row)
      EXPECT_NEAR(visits[row], row == leftOut ? 0 : -epochs * visit, 1e-5) << out << " " << row;
  }

  Words resume(const std::string &out) const { return run(out) + Words{"--resume"}; }
  void copyRun(const std::string &from, const std::string &to) const {
    fs::copy(dir.path(from), dir.path(to), fs::copy_options::recursive);
  }
};

using ModeAndShard = std::tuple<std::string, std::string>;

class VisitsInMode : public Visits, public testing::WithParamInterface<ModeAndShard> {
protected:
  std::string mode = std::get<0>(GetParam());
  std::string shard = fmt::format("shard = '{}'\n", std::get<1>(GetParam()));
  Words cluster = inMode(mode);
  /// In geo, the servers divide each change by the trainers.
  double visit = mode == "geo" ? 1.0 / 3 : 1;
};
INSTANTIATE_TEST_SUITE_P(
    Modes, VisitsInMode,
    testing::Values(ModeAndShard("local", "rows"), ModeAndShard("sync", "rows"),
                    ModeAndShard("sync", "files"), ModeAndShard("async", "rows"),
                    ModeAndShard("async", "files"), ModeAndShard("geo", "rows"),
                    ModeAndShard("geo", "files"), ModeAndShard("allreduce", "files"),
                    ModeAndShard("hybrid", "rows"), ModeAndShard("staged", "rows")),
    [](const auto &info) { return std::get<0>(info.param) + "_" + std::get<1>(info.param); });

TEST_P(VisitsInMode, AfterABadRowEachRowCountsOnceWithSkipOrOnceItIsMended) {
  constexpr int kBad = 37;
  writeJob(shard);
  writeDay(1, kBad, "r,not a number\n");
  EXPECT_THAT(refusalOf(run("skipped") + cluster + Words{"--checkpoint-every", "1"}),
              HasSubstr("day_1.csv:9: error"));
  copyRun("skipped", "mended");

  writeDay(1, kBad, "");
  EXPECT_THAT(refusalOf(resume("mended") + cluster), HasSubstr("would repeat some rows"));
  writeDay(1);
  expectEachRow("mended", outputOf(resume("mended") + cluster), 1, -1, visit);

  writeDay(1, kBad, "r,not a number\n");
  writeJob(shard + "on_bad_row = 'skip'");
  expectEachRow("skipped", outputOf(resume("skipped") + cluster), 1, kBad, visit);
}

TEST_P(VisitsInMode, ARunWithSkipGoesOnAtItsPlaceAndItsLength) {
  writeJob(shard + "on_bad_row = 'skip'", /*epochs=*/2);
  writeDay(0, 3, "r\n");
  outputOf(run("out") + cluster + Words{"--steps", "13"});
  std::ofstream(dayFile(2), std::ios::app) << "r,0\nr,";
  const Finished resumed = shardc(resume("out") + cluster);
  EXPECT_THAT(resumed.err, HasSubstr("day_2.csv: note: this file has grown"));
  expectEachRow("out", resumed.out, 2, 3, visit);
}

// Trainers that do not meet the bad row go on, even into the next epoch, until they hear of it.
TEST_F(Visits, NoRowThatAFasterTrainerHasSeenIsLostOrRepeated) {
  for (const std::string shard : {"rows", "files"}) {
    const std::string keys = fmt::format("shard = '{}'\n", shard), skipped = shard + "_skipped";
    writeJob(keys, /*epochs=*/2);
    writeDay(1, 37, "r,?\n");
    refusalOf(run(shard) + inMode("async"));
    if (!runtime::hasCheckpoint(dir.path(shard)))
      continue;
    copyRun(shard, skipped);
    writeJob(keys + "on_bad_row = 'skip'", /*epochs=*/2);
    expectEachRow(skipped, outputOf(resume(skipped) + inMode("async")), 2, 37);

    writeDay(1, 37, "");
    const Finished deleted = shardc(resume(shard) + inMode("async"));
    if (deleted.status == 0)
      expectEachRow(shard, deleted.out, 2, 37);
    else
      EXPECT_THAT(deleted.err, HasSubstr("would repeat some rows"));
  }
}

TEST_F(Visits, SkipLeavesOutAnIdBeyondItsTable) {
  writeDay(1, 37, "r,90\n");
  writeJob("on_bad_row = 'skip'");
  const Finished finished = shardc(run("out") + inMode("sync"));
  EXPECT_THAT(finished.err, HasSubstr("day_1.csv:9: warning: skipped 1 bad row of 90"));
  expectEachRow("out", finished.out, 1, 37);
}

TEST(Skip, LeavesOutALabelThatItsLossDoesNotTake) {
  for (const auto &[kind, width, good] :
       {std::tuple("bce_with_logits", 1, 2), std::tuple("softmax_cross_entropy", 3, 3)}) {
    const TempDir dir;
    dir.write("model.ir", fmt::format(R"(shardc 1
parameter w : f32[1,{0}] = [{1}]
program @model.forward(%x: f32[B,1]) {{
  %w = read {{parameter = w}} : f32[1,{0}]
  %y = matmul %x, %w : f32[B,{0}]
  return %y
}})",
                                      width, width == 1 ? "0" : "0, 0, 0"));
    dir.write("rows.csv", "x,label\n1,-1\n1,0\n1,1\n1,2\n1,3\n");
    const std::string job = dir.write("job.toml", fmt::format(R"(model.file = "model.ir"
loss.kind = "{}"
optimizer = {{ rule = "sgd", lr = 0.1 }}
[data]
train = "rows.csv"
on_bad_row = "skip"
inputs = {{ x.columns = "x", label.columns = "label" }})",
                                                              kind));
    EXPECT_EQ(numberAt(parseJson(outputOf({"run", job, "--json"})), "examples"), good) << kind;
  }
}

TEST_F(Visits, OtherFilesAreRefusedInMidEpoch) {
  outputOf(run("out") + Words{"--steps", "2"});
  const auto refusal = [&](const Words &files) {
    return refusalOf(resume("out") + Words{"--train"} + files);
  };
  EXPECT_THAT(refusal({dayFile(0), dayFile(2), dayFile(1)}),
              HasSubstr("holds what the run had as file 3, 'day_2.csv'"));
  EXPECT_THAT(refusal({dayFile(0), dayFile(1)}), HasSubstr("the run trained on 'day_0.csv',"));
  const std::string text = readText(dayFile(2));
  for (const std::string &other : {text.substr(0, 80), std::string("name,x\nq,1\nq,2\n")})
    EXPECT_THAT(refusal({dayFile(0), dayFile(1), dir.write("other/day_2.csv", other)}),
                HasSubstr("is another, or has lost its end"));
}

TEST_F(Visits, RowsThatWereReorderedInAnyPartOfTheDataAreRefused) {
  constexpr int kRows = 8000, kParts = 8;
  const auto writeRows = [&](int reversedPart) {
    std::string text = "name,x\n";
    for (int row = 0; row < kRows; ++row) {
      const int size = kRows / kParts, inPart = row % size;
      const bool isMoved = row / size == reversedPart && inPart >= 20 && inPart < size - 20;
      text += fmt::format("r{},0\n", isMoved ? row - inPart + size - 1 - inPart : row);
    }
    dir.write("day_1.csv", text);
  };
  writeRows(-1);
  std::string job = readText(dir.path("job.toml"));
  dir.write("job.toml", job.replace(job.find("batch = 6"), 9, "batch = 128"));
  outputOf(run("out") + inMode("sync") + Words{"--steps", "9"});
  for (int part = 0; part < kParts; ++part) {
    writeRows(part);
    EXPECT_THAT(refusalOf(resume("out")), HasSubstr("removed, added or rewritten")) << part;
  }
}

TEST_F(Visits, AFileThatWasCutIsRefusedBetweenEpochsToo) {
  writeJob("", /*epochs=*/2);
  // Step 15 ends the first epoch.
  outputOf(run("out") + Words{"--checkpoint-every", "15", "--steps", "16"});
  fs::remove_all(dir.path("out/checkpoint-16"));
  ASSERT_EQ(runtime::Checkpoint::openNewest(dir.path("out")).position().batchInEpoch, 0);
  const std::string text = readText(dayFile(1));
  for (const size_t left : {0, 7, 80}) {
    dir.write("day_1.csv", text.substr(0, left));
    EXPECT_THAT(refusalOf(resume("out")),
                HasSubstr("day_1.csv: error: this training file has lost"));
  }
  writeDay(1, /*odd=*/59, "");
  EXPECT_EQ(numberAt(parseJson(outputOf(resume("out"))), "examples"), 2 * kAllRows - 1);
}

TEST_F(Visits, ARunAndItsDataMayBeMovedAndRenamed) {
  outputOf(run("out") + Words{"--steps", "7"});
  Words files{"--train"};
  for (const int day : {0, 1, 2}) {
    files.push_back(dir.write(fmt::format("new/{}.csv", day), readText(dayFile(day))));
    fs::remove(dayFile(day));
  }
  fs::rename(dir.path("out"), dir.path("new/run"));
  expectEachRow("new/run", outputOf(resume("new/run") + files), 1);
}

TEST_F(Visits, ARunThatHasEndedTakesTheFilesAsTheyAreNow) {
  outputOf(run("out"));
  writeJob("", /*epochs=*/2);
  std::ofstream(dayFile(2), std::ios::app) << "r,0\n";
  EXPECT_EQ(numberAt(parseJson(outputOf(resume("out"))), "examples"), 2 * kAllRows + 1);
}

TEST_F(Visits, TrainersStartedByHandReadTheLengthThatTrainerZeroSaw) {
  const auto endpoint = [](int rank) {
    return fmt::format("127.{}.{}.{}:{}", 64 + (::getpid() >> 16), (::getpid() >> 8) % 256,
                       ::getpid() % 256, 25100 + rank);
  };
  const auto as = [&](const char *role, const char *index) {
    return run("out") + Words{"--role", role, "--index", index, "--startup-timeout", "280"} +
           Words{"--server-endpoints", endpoint(0), "--trainer-endpoints",
                 endpoint(1) + "," + endpoint(2)};
  };
  Command server(as("server", "0")), chief(as("trainer", "0"));
  // Trainer 0 makes the folder once it has pinned the files.
  ASSERT_TRUE(eventually([&] { return fs::exists(dir.path("out")); }));
  std::ofstream(dayFile(0), std::ios::app) << "r,1\nr,2\n";
  outputOf(as("trainer", "1"));
  EXPECT_EQ(server.wait().status, 0);
  expectEachRow("out", chief.wait().out, 1);
}

// It stopped after 3 steps, in a window with bad rows and with a row of totals, which it took for
// an example with x = 39.
TEST(FirstRelease, ARunWithSkipFinishesItsEpochWithEachRowOnce) {
  const TempDir dir;
  fs::copy(sourcePath("tests/fixtures/formats/run-v1-skip"), dir.path(),
           fs::copy_options::recursive);
  const Words resume{"run", dir.path("job.toml"), "--out", dir.path(), "--resume"};
  const std::string rows = readText(dir.path("b.csv"));
  dir.write("b.csv", rows + "r,1\n");
  EXPECT_THAT(refusalOf(resume), HasSubstr("the training files had"));
  dir.write("b.csv", rows);
  outputOf(resume + Words{"--steps", "6"});
  outputOf(resume);
  std::vector<float> visits = weightsIn(dir.path()).at("visits");
  visits.pop_back();
  EXPECT_EQ(visits, std::vector<float>(39, -2));
}

// Each stopped after 3 steps. The expected weights are of its own release's whole run, and differ
// between the two, since a weight follows the latest labels.
TEST(StoredRuns, FinishTheirEpochInTheOrderInWhichTheyBegan) {
  for (const std::string name : {"run-v1-shuffled", "run-v3"}) {
    const TempDir dir;
    fs::copy(sourcePath("tests/fixtures/formats/" + name), dir.path(), fs::copy_options::recursive);
    const Words resume{"run", dir.path("job.toml"), "--out", dir.path(), "--resume"};
    outputOf(resume + Words{"--steps", "7"});
    outputOf(resume + onCluster(3, 1));
    EXPECT_LT(
        largestDifference(weightsIn(dir.path()), readWeights(dir.path("expected.safetensors"))),
        1e-4)
        << name;
  }
}

} // namespace
} // namespace shardc::test

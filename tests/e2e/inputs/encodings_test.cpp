#include "tests/e2e/inputs/jobs.h"
#include "tests/support/harness/weights.h"

namespace shardc::test {
namespace {

constexpr const char *kModel = R"(
parameter t : f32[9] = [0, 1, 2, 3, 4, 5, 6, 7, 8]
program @model.forward(%seen: i64[B,2], %x: f32[B,2]) {
  %t = read {parameter = t} : f32[9]
  %rows = lookup %t, %seen : f32[B,2]
  %both = mul %rows, %x : f32[B,2]
  %y = reduce_sum %both {axes = [1]} : f32[B]
  return %y
})";

class Encodings : public testing::Test {
protected:
  void SetUp() override { outputOf({"run", job_.write(dir_), "--out", dir_.path("run")}); }

  /// `eval`, `--resume` and `--init-from`, with one part of the job replaced.
  std::vector<Words> commandsWith(const std::string &from, const std::string &to) {
    TextJob changed = job_;
    changed.inputs.replace(changed.inputs.find(from), from.size(), to);
    const std::string job = changed.write(dir_), run = dir_.path("run");
    return {{"eval", job, "--from", run, "--test", dir_.path("rows.csv")},
            {"run", job, "--out", run, "--resume"},
            {"run", job, "--init-from", run}};
  }

  const TempDir dir_;
  TextJob job_{.model = kModel,
               .inputs = "seen = { columns = 'seen', split = '|', max_length = 2, pad = 0 }\n"
                         "x = { columns = ['a', 'b'], missing = 0, transform = 'standardize' }\n"
                         "label = { columns = 'y', positive = ['yes', 'YES'] }\n"
                         "[tables.t]\npadding_id = 0\n",
               .rows = "seen,a,b,y\n1,1,,yes\n2,3,8,no\n\"[3]\",4,4,YES\n"};
};

TEST_F(Encodings, AnyOtherThanTrainingsIsRefusedUnlessItIsMeant) {
  for (const auto &[key, from, to] : std::vector<std::array<std::string, 3>>{
           {"split", "'|'", "';'"},
           {"pad", "pad = 0", "pad = 1"},
           {"pad_side", "pad = 0", "pad = 0, pad_side = 'left'"},
           {"missing", "missing = 0", "missing = 5"},
           {"columns", "'a', 'b'", "'b', 'a'"},
           {"transform", "'standardize'", "'log1p'"},
           {"positive", "'yes', 'YES'", "'no'"},
           {"positive", "'yes', 'YES'", "'yes'"},
           {"padding_id", "padding_id = 0", "padding_id = 1"}}) {
    const std::vector<Words> commands = commandsWith(from, to);
    for (const Words &command : commands)
      EXPECT_THAT(refusalOf(command), AllOf(HasSubstr("has " + key), HasSubstr("--new-features")));
    outputOf(commands.front() + Words{"--new-features"});
    outputOf(commands.back() + Words{"--new-features"});
  }
}

TEST_F(Encodings, OrdinaryChangesPass) {
  const std::string before = outputOf(commandsWith("", "").front());
  EXPECT_EQ(outputOf(commandsWith("'YES'", "'YES', 'Yes'").front()), before);
  job_.rows = "y,b,a,seen\nyes,,1,[1]\nno,8,3,[2]\nYES,4,4,[3]\n";
  EXPECT_EQ(outputOf(commandsWith("split = '|', ", "").front()), before);
}

TEST_F(Encodings, NewFeaturesKeepEachColumnsStatistics) {
  const auto predictions = [&](const Words &command) {
    return outputOf({"predict", command[1], "--from", dir_.path("run"), "--new-features", "--input",
                     dir_.write("new.csv", "seen,a,b\n1|1,7,20\n")});
  };
  const std::string before = predictions(commandsWith("", "").front());
  job_.rows = "seen,a,b,y\n1,100,500,yes\n";
  EXPECT_EQ(predictions(commandsWith("'a', 'b'", "'b', 'a'").front()), before);
}

TEST(MaxLength, OtherThanTrainingsIsRefused) {
  const TempDir dir;
  TextJob job{.model = R"(
symbol B <= 1
symbol N0 <= B
parameter t : f32[3] = [0, 1, 2]
program @model.forward(%x: i64[N0], %x.lengths: i64[B]) {
  %t = read {parameter = t} : f32[3]
  %rows = lookup %t, %x : f32[N0]
  %y = pool_segments %rows, %x.lengths {kind = sum} : f32[B]
  return %y
})",
              .inputs = "label.columns = 'y'\nx = { columns = 'x', split = '|', max_length = 2 }",
              .rows = "x,y\n1|2,1\n"};
  outputOf({"run", job.write(dir), "--out", dir.path("run")});
  job.inputs[job.inputs.rfind('2')] = '1';
  EXPECT_THAT(refusalOf({"predict", job.write(dir), "--from", dir.path("run"), "--input",
                         dir.path("rows.csv")}),
              HasSubstr("max_length = 1"));
}

std::string storedPath(const std::string &name) {
  return sourcePath("tests/fixtures/formats/encoding-v1/" + name);
}

TEST(StoredEncodings, ACheckpointOfVersion1GivesWhatItGaveThen) {
  for (const std::string name : {"prepadded_hashed", "float_ids_standardized", "pandas_list_cells",
                                 "standardize_late_feature"}) {
    const TempDir dir;
    const std::string job = casePath(name, "job.toml");
    const std::string rows = casePath(name, name.starts_with("stand") ? "new.csv" : "train.csv");
    const std::string then = readText(storedPath(name + "/predicted.csv"));
    EXPECT_EQ(outputOf({"predict", job, "--from", storedPath(name), "--input", rows}), then);
    // So does a checkpoint that comes from it.
    outputOf(Words{"run", job, "--init-from", storedPath(name), "--steps", "0", "--out",
                   dir.path("run")} +
             onCluster(2, 1));
    EXPECT_EQ(outputOf({"predict", job, "--from", dir.path("run"), "--input", rows}), then);
  }
}

TEST(StoredEncodings, ACheckpointOfVersion2PredictsAndResumes) {
  const TempDir dir;
  const std::string job =
      editedCase(dir, "float_ids_standardized", "transform", "hash = true, transform");
  const std::string stored = sourcePath("tests/fixtures/formats/run-v2"), run = dir.path("run");
  std::filesystem::copy(stored, run, std::filesystem::copy_options::recursive);
  EXPECT_EQ(outputOf({"predict", job, "--from", run, "--input", dir.path("train.csv")}),
            readText(stored + "/predicted.csv"));
  outputOf({"run", job, "--out", run, "--resume"});
  outputOf({"run", job, "--out", dir.path("whole")});
  EXPECT_LT(largestDifference(weightsIn(run), weightsIn(dir.path("whole"))), 1e-6);
}

TEST(StoredEncodings, TrainingGoesOnInTheOldOneUntilNewFeatures) {
  const auto rowsAfter = [](const Words &flags) {
    const TempDir dir;
    dir.write("more.csv", "hist,y\n\"[7, 8]\",1\n\"[8, 7]\",1\n");
    outputOf(Words{"run", casePath("pandas_list_cells", "job.toml"), "--train",
                   dir.path("more.csv"), "--init-from", storedPath("pandas_list_cells"), "--out",
                   dir.path("run")} +
             flags + onCluster(2, 1));
    return idsOf(weightsIn(dir.path("run")), "items.weight").size();
  };
  const size_t before = idsOf(weightsIn(storedPath("pandas_list_cells")), "items.weight").size();
  EXPECT_EQ(rowsAfter({}), before + 4);
  EXPECT_EQ(rowsAfter({"--new-features"}), before + 2);
}

TEST(StoredEncodings, APlanOfVersion1TrainsWithTheRightMask) {
  const TempDir dir;
  const Words rows{"--train", casePath("hash_sign_mask", "train.csv")};
  outputOf(Words{"run", storedPath("hash_sign_mask/job.plan"), "--out", dir.path("plan")} + rows);
  outputOf({"run", casePath("hash_sign_mask", "job.toml"), "--out", dir.path("job")});
  EXPECT_EQ(weightsIn(dir.path("plan")), weightsIn(dir.path("job")));
}

} // namespace
} // namespace shardc::test

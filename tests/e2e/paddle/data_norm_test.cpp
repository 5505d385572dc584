#include "tests/support/harness/threaded_cluster.h"
#include "tests/support/testing.h"

#include <fmt/ranges.h>

namespace shardc::test {
namespace {

constexpr int kNormRows = 8, kColumns = 12;

/// Each feature of row r is r. Batches of 7 leave two of three trainers an empty last batch.
std::string writeJob(const TempDir &dir, const std::string &frozen = "") {
  std::string rows = "feature,label,weight\n";
  for (int row = 0; row < kNormRows; ++row)
    rows += fmt::format("{},{},1\n", row, row % 2);
  dir.write("rows.csv", rows);
  constexpr const char *kJob = R"(
[model]
file = "{0}/main_program"
startup = "{0}/startup_program"
frozen = [{2}]
[optimizer]
rule = "adam"
lr = 0.01
weight_decay = 0.1
clip_global_norm = 0.5
[data]
train = ["rows.csv"]
[data.inputs]
cvm_input = {{ columns = [{1}] }}
label_ctr = {{ columns = ["label"] }}
ins_weight = {{ columns = ["weight"] }}
[train]
batch = 7
shuffle = false
)";
  const std::vector<std::string> columns(kColumns, "\"feature\"");
  return dir.write("job.toml", fmt::format(kJob, sourcePath("tests/fixtures/paddle/twins/tower"),
                                           fmt::join(columns, ", "), frozen));
}

TEST(DataNorm, StatisticsGrowByEachBatchWhateverTheOptimizerAndTheCluster) {
  const TempDir dir;
  const std::string job = writeJob(dir);
  const Weights local = train(job).weights;
  const auto allNear = [](float value) { return testing::Each(testing::FloatNear(value, 0.01)); };
  EXPECT_THAT(local.at("norm.batch_size"), allNear(10000 + kNormRows));
  EXPECT_THAT(local.at("norm.batch_sum"), allNear(28));
  // The squares of 0 to 6, and then that of 7 less the mean of 21 / 10007.
  EXPECT_THAT(local.at("norm.batch_square_sum"), allNear(10000 + 91 + 48.9706));
  EXPECT_LT(largestDifference(train(job, syncCluster(3, 2)).weights, local), 2e-3);
}

TEST(DataNorm, FrozenStatisticsStayAsTheyAre) {
  const TempDir dir;
  const std::string job =
      writeJob(dir, "'norm.batch_size', 'norm.batch_sum', 'norm.batch_square_sum'");
  for (const ir::Cluster &cluster : {ir::Cluster{}, syncCluster(3, 2)}) {
    const Weights weights = train(job, cluster).weights;
    EXPECT_THAT(weights.at("norm.batch_size"), testing::Each(10000));
    EXPECT_THAT(weights.at("norm.batch_sum"), testing::Each(0));
    EXPECT_THAT(weights.at("norm.batch_square_sum"), testing::Each(10000));
  }
}

} // namespace
} // namespace shardc::test

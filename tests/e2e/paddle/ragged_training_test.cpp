// Ops that hand each example's values to its ragged rows, in training.
#include "tests/support/harness/threaded_cluster.h"
#include "tests/support/testing.h"

namespace shardc::test {
namespace {

TEST(Cvm, CountersGrowByShowsAndClicksWhateverTheOptimizerAndTheCluster) {
  const TempDir dir;
  dir.write("rows.txt", "2 7 9 2 1 0\n1 7 2 1 1\n3 9 9 7 2 2 1\n1 5 2 1 0\n");
  constexpr const char *kJob = R"(
model = {{ file = "{0}/main_program", startup = "{0}/startup_program" }}
optimizer = {{ rule = "adam", lr = 0.01, clip_global_norm = 0.5 }}
data = {{ format = "multislot", columns = ["ids", "counts"], train = "rows.txt" }}
train = {{ batch = 3, epochs = 2, shuffle = false }}
)";
  const std::string job =
      dir.write("job.toml", fmt::format(kJob, sourcePath("tests/fixtures/paddle/twins/counters")));
  const Weights local = train(job).weights;
  EXPECT_THAT(idsOf(local, "table@counters"), ElementsAre(5, 7, 9));
  EXPECT_THAT(local.at("table@counters.rows"), ElementsAre(2, 0, 8, 4, 10, 4));
  EXPECT_LT(largestDifference(train(job, syncCluster(3, 2)).weights, local), 1e-5);
}

TEST(RaggedRecurrentLayers, TrainAlikeOnOneTrainerAndOnThree) {
  const TempDir dir;
  const std::string states = " 2 0.1 0.2 2 -0.3 0.4 2 0.5 -0.6\n";
  dir.write("rows.txt", "4 1 0 0.5 -1" + states + "2 0.3 0.7" + states + "6 1 2 -1 0 0.2 0.1" +
                            states + "4 -1 1 1 -1" + states);
  constexpr const char *kJob = R"(
model = {{ file = "{}" }}
optimizer = {{ rule = "sgd", lr = 0.1 }}
train = {{ batch = 4, epochs = 3, shuffle = false }}
[data]
format = "multislot"
columns = ["in0", "in1", "in2", "in3"]
train = "rows.txt"
inputs = {{ in0 = {{ columns = "in0", max_length = 6 }} }}
)";
  const std::string job = dir.write(
      "job.toml",
      fmt::format(kJob, sourcePath("tests/fixtures/paddle/ops/ragged_recurrent.pdmodel")));
  EXPECT_LT(largestDifference(train(job, syncCluster(3, 2)).weights, train(job).weights), 1e-5);
}

} // namespace
} // namespace shardc::test

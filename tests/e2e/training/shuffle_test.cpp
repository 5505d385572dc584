#include "tests/support/harness/threaded_cluster.h"
#include "tests/support/testing.h"

#include <fmt/format.h>

#include <cmath>
#include <random>
#include <span>

namespace shardc::test {
namespace {

/// The test loss of a logistic regression after one epoch.
double lossAfter(const std::vector<std::string> &rows, const std::string &test,
                 const ir::Cluster &cluster) {
  const TempDir dir;
  dir.write("model.ir", R"(shardc 1
parameter w : f32[2,1] = [0, 0]
program @model.forward(%x: f32[B,2]) {
  %w = read {parameter = w} : f32[2,1]
  %logit = matmul %x, %w : f32[B,1]
  return %logit
})");
  dir.write("train.csv", fmt::format("label,x,one\n{}", fmt::join(rows, "")));
  dir.write("test.csv", "label,x,one\n" + test);
  const std::string job = dir.write("job.toml", R"(model.file = "model.ir"
loss.kind = "bce_with_logits"
optimizer = { rule = "sgd", lr = 0.5 }
[data]
train = "train.csv"
test = "test.csv"
inputs = { x.columns = ["x", "one"], label.columns = "label" })");
  return train(job, cluster).result.test->loss;
}

TEST(Shuffle, RowsSortedByLabelTrainAsAShuffledFileDoes) {
  for (const double bias : {-1.0, -5.0}) {
    std::mt19937_64 random(5);
    std::vector<std::string> rows(400'000);
    for (std::string &row : rows) {
      const double x = std::normal_distribution()(random);
      row = fmt::format("{:d},{:.3f},1\n",
                        std::bernoulli_distribution(1 / (1 + std::exp(-x - bias)))(random), x);
    }
    const std::string test = fmt::to_string(fmt::join(std::span(rows).first(20'000), ""));
    const double shuffled = lossAfter(rows, test, {});
    std::ranges::sort(rows, {}, [](const std::string &row) { return row.front(); });
    EXPECT_NEAR(lossAfter(rows, test, {}), shuffled, 0.02);
    EXPECT_NEAR(lossAfter(rows, test, geoCluster(2, 1, 20)), shuffled, 0.02);
  }
}

} // namespace
} // namespace shardc::test

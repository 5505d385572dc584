// The oracles are the published formulas, in doubles.
#include "tests/support/harness/small_jobs.h"
#include "tests/support/harness/threaded_cluster.h"

#include <fmt/format.h>
#include <llvm/ADT/ArrayRef.h>

#include <array>
#include <cmath>
#include <numeric>
#include <random>

namespace shardc::test {
namespace {

constexpr int kRows = 6, kWidth = 19, kBatch = 5, kSteps = 12;
constexpr double kRate = 0.3;

using Row = std::array<double, kWidth>;
/// Changes one row's weights, given its index and its gradient.
using Oracle = std::function<void(int, const Row &, Row &)>;

/// Predicts the dot product of a row with x, from rows of 0 or 0.25.
class Rules : public testing::TestWithParam<ir::Cluster> {
protected:
  struct Example {
    int id = 0;
    Row x{};
    double label = 0;
  };

  Rules() {
    std::mt19937 random(1);
    const auto eighths = [&] { return (static_cast<int>(random() % 17) - 8) / 8.0; };
    std::vector<std::string> columns;
    columns.reserve(kWidth);
    for (int column = 0; column < kWidth; ++column)
      columns.push_back(fmt::format("x{}", column));
    job.rows = fmt::format("id,label,{}\n", fmt::join(columns, ","));
    for (Example &example : examples) {
      example = {.id = static_cast<int>(random() % kRows), .label = 1.01 + eighths()};
      std::ranges::generate(example.x, eighths);
      job.rows += fmt::format("{},{},{}\n", example.id, example.label, fmt::join(example.x, ","));
    }
    job.inputs = fmt::format("id.columns = ['id']\nx.columns = ['{}']", fmt::join(columns, "','"));
    job.train = fmt::format("batch = {}", kBatch);
  }

  std::vector<float> trained(const std::string &rule, double start) {
    job.model = fmt::format(R"(
parameter items : f32[{0},{1}] init constant {{value = {2}}}
program @model.forward(%id: i64[B], %x: f32[B,{1}]) {{
  %items = read {{parameter = items}} : f32[{0},{1}]
  %rows = lookup %items, %id : f32[B,{1}]
  %terms = mul %rows, %x : f32[B,{1}]
  %y = reduce_sum %terms {{axes = [1]}} : f32[B]
  return %y
}})",
                            kRows, kWidth, start);
    job.optimizer = fmt::format("lr = {}\n{}", kRate, rule);
    return train(job.write(dir), GetParam()).weights.at("items");
  }

  std::vector<float> expected(const Oracle &oracle, double start) const {
    std::array<Row, kRows> table{};
    for (Row &row : table)
      row.fill(start);
    for (int first = 0; first < kSteps * kBatch; first += kBatch) {
      std::map<int, Row> gradients;
      for (const auto &[id, x, label] : llvm::ArrayRef(examples).slice(first, kBatch)) {
        const double error = std::inner_product(x.begin(), x.end(), table[id].begin(), -label);
        for (int column = 0; column < kWidth; ++column)
          gradients[id][column] += 2 * error * x[column] / kBatch;
      }
      for (const auto &[id, gradient] : gradients)
        oracle(id, gradient, table[id]);
    }
    std::vector<float> weights;
    for (const Row &row : table)
      weights.insert(weights.end(), row.begin(), row.end());
    return weights;
  }

  static auto near(const std::vector<float> &weights) {
    return testing::Pointwise(testing::FloatNear(1e-4), weights);
  }

  TempDir dir;
  SmallJob job;
  std::array<Example, size_t{kSteps} * kBatch> examples;
};

// As MXNet documents its `ftrl_update`, whose `wd` is l2.
TEST_P(Rules, FtrlIsTheProximalAlgorithm) {
  constexpr double kBeta = 0.5, kL1 = 0.4, kL2 = 0.7;
  std::array<Row, kRows> z{}, n{};
  const auto oracle = [&](int id, const Row &g, Row &w) {
    for (int i = 0; i < kWidth; ++i) {
      const double sigma = (std::sqrt(n[id][i] + g[i] * g[i]) - std::sqrt(n[id][i])) / kRate;
      z[id][i] += g[i] - sigma * w[i];
      n[id][i] += g[i] * g[i];
      w[i] = std::abs(z[id][i]) <= kL1 ? 0
                                       : -(z[id][i] - std::copysign(kL1, z[id][i])) /
                                             ((kBeta + std::sqrt(n[id][i])) / kRate + kL2);
    }
  };
  const std::vector<float> wanted = expected(oracle, 0),
                           weights = trained("rule = 'ftrl'\nepsilon = 0.5\nl1 = 0.4\nl2 = 0.7", 0);
  EXPECT_THAT(weights, near(wanted));
  EXPECT_GT(std::ranges::count(wanted, 0), 10);
  EXPECT_EQ(std::ranges::count(weights, 0), std::ranges::count(wanted, 0));
}

TEST_P(Rules, FtrlWithoutPenaltiesIsAdagradFromAnyStart) {
  std::array<Row, kRows> sums{};
  const auto oracle = [&](int id, const Row &g, Row &w) {
    for (int i = 0; i < kWidth; ++i)
      w[i] -= kRate * g[i] / (std::sqrt(sums[id][i] += g[i] * g[i]) + 0.1);
  };
  EXPECT_THAT(trained("rule = 'ftrl'\nepsilon = 0.1", 0.25), near(expected(oracle, 0.25)));
}

TEST_P(Rules, RowwiseAdagradKeepsOneSumOfMeanSquaresForEachRow) {
  std::array<double, kRows> sums{};
  const auto oracle = [&](int id, Row g, Row &w) {
    for (int i = 0; i < kWidth; ++i) {
      g[i] += 0.05 * w[i];
      sums[id] += g[i] * g[i] / kWidth;
    }
    for (int i = 0; i < kWidth; ++i)
      w[i] -= kRate * g[i] / (std::sqrt(sums[id]) + 0.01);
  };
  EXPECT_THAT(trained("rule = 'rowwise_adagrad'\nepsilon = 0.01\nweight_decay = 0.05", 0.25),
              near(expected(oracle, 0.25)));
}

INSTANTIATE_TEST_SUITE_P(Clusters, Rules,
                         testing::Values(ir::Cluster{}, syncCluster(3, 2), geoCluster(1, 2, 3),
                                         allreduceCluster(2)),
                         [](const auto &info) { return testNameOf(info.param); });

// The gradient is -2 and then -1.8.
TEST(DenseRules, TreatEachElementAsARow) {
  const TempDir dir;
  SmallJob job{.rows = "x,label\n1,1\n1,1\n", .train = "batch = 1"};
  for (const char *rule : {"rowwise_adagrad", "ftrl"}) {
    job.optimizer = fmt::format("rule = '{}'\nlr = 0.1", rule);
    EXPECT_NEAR(train(job.write(dir)).weights.at("w").at(0), 0.1 + 0.18 / std::sqrt(7.24), 1e-6);
  }
}

TEST(DenseRules, OnlyFtrlTakesPenalties) {
  const TempDir dir;
  const SmallJob job{.optimizer = "rule = 'adagrad'\nl1 = 0.1"};
  EXPECT_THAT(errorOf([&] { compile(job.write(dir), {}); }),
              AllOf(HasSubstr("l1"), HasSubstr("adagrad")));
}

} // namespace
} // namespace shardc::test

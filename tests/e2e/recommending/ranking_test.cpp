// Each metric against its definition, worked out pair by pair.
#include "tests/support/harness/small_jobs.h"
#include "tests/support/harness/threaded_cluster.h"

#include <cmath>
#include <random>

namespace shardc::test {
namespace {

struct Impression {
  int user = 0;
  double logit = 0, weight = 0;
  bool isClick = false;
};

/// Few logits, so that many tie. Users from 10 on have one class only.
std::vector<Impression> someImpressions() {
  std::mt19937 random(3);
  std::vector<Impression> rows;
  for (int row = 0; row < 150; ++row) {
    const int user = static_cast<int>(random() % 14), level = static_cast<int>(random() % 5);
    rows.push_back(
        {.user = user,
         .logit = level - 2.5,
         .weight = 0.5 * static_cast<double>(random() % 4),
         .isClick = user >= 10 ? user % 2 == 0 : static_cast<int>(random() % 7) < level});
  }
  return rows;
}

double gaucOf(const std::vector<Impression> &rows) {
  double sum = 0, counted = 0;
  for (int user = 0; user < 14; ++user) {
    double ordered = 0, pairs = 0;
    for (const Impression &high : rows)
      for (const Impression &low : rows)
        if (high.user == user && low.user == user && high.isClick && !low.isClick) {
          pairs += high.weight * low.weight;
          ordered += high.weight * low.weight * std::clamp(high.logit - low.logit + 0.5, 0.0, 1.0);
        }
    const auto size = static_cast<double>(std::ranges::count(rows, user, &Impression::user));
    sum += pairs > 0 ? size * ordered / pairs : 0;
    counted += pairs > 0 ? size : 0;
  }
  return sum / counted;
}

SmallJob jobOn(const std::vector<Impression> &rows, const std::string &more) {
  std::string text = "x,label,w,user\n";
  for (const Impression &row : rows)
    text += fmt::format("{},{:d},{},u{}\n", row.logit, row.isClick, row.weight, row.user);
  return {.model = R"(
parameter w : f32[] = [1]
program @model.forward(%x: f32[B]) {
  %w = read {parameter = w} : f32[]
  %y = mul %x, %w : f32[B]
  return %y
})",
          .rows = text,
          .loss = "kind = 'bce_with_logits'\nsample_weight = 'w'",
          .optimizer = "rule = 'sgd'\nlr = 0",
          .inputs = "x.columns = 'x'\nw.columns = 'w'",
          .train = "batch = 16\n" + more};
}

std::string withValidation(const TempDir &dir, const SmallJob &job) {
  std::string text = readText(job.write(dir));
  return dir.write("job.toml", text.insert(text.find("train = ["), "valid = 'rows.csv'\n"));
}

TEST(Ranking, MetricsAreExactOnAnyNumberOfTrainers) {
  const std::vector<Impression> rows = someImpressions();
  double weight = 0, clicks = 0, predicted = 0, logLoss = 0;
  for (const Impression &row : rows) {
    const double chance = 1 / (1 + std::exp(-row.logit));
    weight += row.weight;
    clicks += row.isClick ? row.weight : 0;
    predicted += row.weight * chance;
    logLoss -= row.weight * std::log(row.isClick ? chance : 1 - chance);
  }
  const double rate = clicks / weight;
  const double entropy = -rate * std::log(rate) - (1 - rate) * std::log(1 - rate);

  const TempDir dir;
  const std::string job = withValidation(dir, jobOn(rows, "[eval]\ngroup_by = 'user'"));
  for (const ir::Cluster &cluster : {ir::Cluster(), syncCluster(3, 2), allreduceCluster(7)}) {
    const runtime::TestResult valid = *train(job, cluster).result.valid;
    EXPECT_NEAR(*valid.gauc, gaucOf(rows), 1e-12);
    EXPECT_NEAR(*valid.calibration, predicted / clicks, 1e-12);
    EXPECT_NEAR(*valid.normalizedEntropy, logLoss / weight / entropy, 1e-12);
  }
}

TEST(Ranking, GroupsThatCannotBeUsedAreRefused) {
  const TempDir dir;
  EXPECT_THAT(errorOf([&] {
                train(withValidation(dir, jobOn(someImpressions(), "[eval]\ngroup_by = 'usr'")));
              }),
              AllOf(HasSubstr("no column 'usr'"), HasSubstr("did you mean 'user'")));
  EXPECT_THAT(errorOf([&] { train(withValidation(dir, {.train = "[eval]\ngroup_by = 'x'"})); }),
              HasSubstr("no loss has labels of two classes"));
  EXPECT_THAT(errorOf([&] {
                train(withValidation(dir, jobOn(someImpressions(),
                                                "early_stop = { metric = 'gauc', patience = 1 }")));
              }),
              HasSubstr("no metric 'gauc'"));
}

} // namespace
} // namespace shardc::test

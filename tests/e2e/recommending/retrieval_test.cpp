// Recall and NDCG against a full sort of every query's candidates.
#include "tests/support/command/command.h"
#include "tests/support/harness/threaded_cluster.h"

#include <fmt/ranges.h>

#include <cmath>
#include <numeric>
#include <random>
#include <set>

namespace shardc::test {
namespace {

/// More candidates than one tile holds. Vectors have small whole numbers, so many scores tie.
class Retrieval : public testing::Test {
protected:
  static constexpr int kUsers = 9, kItems = 1100;
  struct Row {
    int user = 0, item = 0, label = 1;
  };

  Retrieval() {
    std::mt19937 random(5);
    const auto below = [&](int end) { return static_cast<int>(random() % end); };
    for (std::vector<int> *table : {&users, &items})
      for (int index = 0; index < 2 * (table == &users ? kUsers : kItems); ++index)
        table->push_back(below(13) - 6);
    for (int row = 0; row < 240; ++row) {
      const int user = below(kUsers), item = rankedFor(user, {})[below(40)];
      (row % 2 == 0 ? seen : scored)
          .push_back({.user = user, .item = item, .label = user == 0 ? 0 : below(3)});
    }
    dir.write("model.ir",
              fmt::format(R"(shardc 1
parameter users : f32[{0},2] = [{2}]
parameter items : f32[{1},2] = [{3}]
program @model.forward(%user: i64[B], %item: i64[B]) {{
  %users = read {{parameter = users}} : f32[{0},2]
  %items = read {{parameter = items}} : f32[{1},2]
  %u = lookup %users, %user : f32[B,2]
  %v = lookup %items, %item : f32[B,2]
  %uv = mul %u, %v : f32[B,2]
  %score = reduce_sum %uv {{axes = [1]}} : f32[B]
  return %score, %u, %v
}})",
                          kUsers, kItems, fmt::join(users, ", "), fmt::join(items, ", ")));
    write("train.csv", seen);
    write("test.csv", scored);
    std::vector<int> all(kItems);
    std::iota(all.begin(), all.end(), 0);
    dir.write("items.csv", fmt::format("item\n{}\n", fmt::join(all, "\n")));
  }

  void write(const char *name, const std::vector<Row> &rows) const {
    std::string text = "user,item,label\n";
    for (const Row &row : rows)
      text += fmt::format("{},{},{}\n", row.user, row.item, row.label);
    dir.write(name, text);
  }

  std::string jobWith(const std::string &keys) const {
    return dir.write("job.toml", R"(model.file = "model.ir"
loss = { kind = "mse", output = "score" }
optimizer = { rule = "sgd", lr = 0 }
train.batch = 50
[data]
train = "train.csv"
test = "test.csv"
inputs = { user.columns = "user", item.columns = "item", label.columns = "label" }
[retrieval]
query = "u"
item = "v"
items = "items.csv"
key = "item"
k = [20, 1, 2000]
)" + keys);
  }

  std::vector<int> rankedFor(int user, const std::vector<Row> &excluded) const {
    std::vector<int> ranked(kItems);
    std::iota(ranked.begin(), ranked.end(), 0);
    std::ranges::sort(ranked, {}, [&](size_t item) {
      const int score =
          users[2UL * user] * items[2 * item] + users[2UL * user + 1] * items[2 * item + 1];
      return std::pair(-score, item);
    });
    for (const Row &row : excluded)
      if (row.user == user)
        std::erase(ranked, row.item);
    return ranked;
  }

  runtime::RetrievalResult expectedAt(int64_t k, bool isGrouped, const std::vector<Row> &excluded) {
    std::map<std::pair<int, size_t>, std::set<int>> queries;
    for (size_t row = 0; row < scored.size(); ++row)
      if (scored[row].label != 0)
        queries[{scored[row].user, isGrouped ? 0 : row}].insert(scored[row].item);
    runtime::RetrievalResult mean{.k = k};
    for (const auto &[query, right] : queries) {
      const std::vector<int> ranked = rankedFor(query.first, excluded);
      double ideal = 0;
      for (int64_t rank = 0; rank < std::min(k, std::ssize(right)); ++rank)
        ideal += 1 / std::log2(rank + 2);
      for (int64_t rank = 0; rank < std::min(k, std::ssize(ranked)); ++rank)
        if (right.contains(ranked[rank])) {
          mean.recall += 1 / static_cast<double>(right.size() * queries.size());
          mean.ndcg += 1 / std::log2(rank + 2) / ideal / static_cast<double>(queries.size());
        }
    }
    return mean;
  }

  void expectExact(const std::string &keys, const ir::Cluster &cluster) {
    const auto has = [&](const char *key) { return keys.find(key) != std::string::npos; };
    const auto results = train(jobWith(keys), cluster).result.test->retrieval;
    ASSERT_EQ(results.size(), 3);
    for (const runtime::RetrievalResult &result : results) {
      const auto expected =
          expectedAt(result.k, has("group_by"), has("exclude_seen") ? seen : std::vector<Row>());
      EXPECT_NEAR(result.recall, expected.recall, 1e-8) << testNameOf(cluster) << result.k;
      EXPECT_NEAR(result.ndcg, expected.ndcg, 1e-8) << testNameOf(cluster) << result.k;
    }
  }

  TempDir dir;
  std::vector<int> users, items;
  std::vector<Row> seen, scored;
};

TEST_F(Retrieval, MetricsAreExactOnAnyCluster) {
  for (const ir::Cluster &cluster :
       {ir::Cluster(), syncCluster(3, 2), allreduceCluster(7), hybridCluster(2, 1),
        shardedCluster(3), asyncCluster(2, 1), geoCluster(2, 1, 2)})
    expectExact("group_by = 'user'\nexclude_seen = true", cluster);
  expectExact("group_by = 'user'", {});
}

TEST_F(Retrieval, WithoutGroupsEachRowIsAQuery) {
  expectExact("", {});
  expectExact("", syncCluster(3, 1));
}

TEST_F(Retrieval, TheTowersMayBeStages) {
  expectExact("group_by = 'user'\n[[stage]]\nname = 'items'\nrank = 1\noutputs = 'v'\n"
              "[[stage]]\nname = 'rest'\nrank = 0",
              {.mode = ir::Mode::Staged, .trainers = 2});
}

TEST_F(Retrieval, EvalGivesWhatTheRunGaveAndRecallCanStopIt) {
  const std::string job = jobWith("group_by = 'user'\nexclude_seen = true");
  const std::string run = outputOf(
      Words{"run", job, "--out", dir.path("run"), "--json", "--set", "data.valid='test.csv'",
            "--set", "train.epochs=9", "--set", "train.early_stop={metric='ndcg@20',patience=1}"} +
      onCluster(2, 1));
  const std::string eval = outputOf({"eval", job, "--from", dir.path("run"), "--json"});
  EXPECT_THAT(run, AllOf(HasSubstr("\"stopped\":true"),
                         HasSubstr(eval.substr(eval.find("recall@1\""), 60))));
}

TEST_F(Retrieval, SkippedRowsAndOtherSpellingsOfAnIdChangeNothing) {
  const Words run{"run", jobWith("group_by = 'user'\nexclude_seen = true"), "--json"};
  const auto metricsOf = [](const std::string &json) { return json.substr(json.find("\"test\"")); };
  const std::string clean = metricsOf(outputOf(run));
  std::string padded = "user,item,label\n";
  for (const Row &row : seen)
    padded += fmt::format("{:03},{:05},1\n", row.user, row.item);
  dir.write("train.csv", padded);
  dir.write("test.csv", readText(dir.path("test.csv")) + "1,5000,1\n1,x,1\n");
  EXPECT_EQ(metricsOf(outputOf(run + Words{"--set", "data.on_bad_row='skip'"})), clean);
}

TEST_F(Retrieval, ATowerThatMixesExamplesIsRefusedInOneProcessToo) {
  std::string model = readText(dir.path("model.ir"));
  model.replace(model.find("return"), std::string::npos,
                R"(%all = reduce_sum %v {axes = [0]} : f32[2]
  %mixed = mul %v, %all : f32[B,2]
  return %score, %u, v = %mixed
})");
  dir.write("model.ir", model);
  EXPECT_THAT(errorOf([&] { train(jobWith("")); }), HasSubstr("other examples of its batch"));
}

TEST_F(Retrieval, BadCandidatesAreRefusedBeforeTraining) {
  const Words run{"run", jobWith("group_by = 'user'"), "--set"};
  dir.write("twice.csv", "item\n4\n7\n4.0\n");
  EXPECT_THAT(refusalOf(run + Words{"retrieval.items='twice.csv'"}),
              AllOf(HasSubstr("twice.csv:4"), HasSubstr("listed twice"), HasSubstr("twice.csv:2")));
  dir.write("beyond.csv", "item\n4\n1100\n");
  EXPECT_THAT(refusalOf(run + Words{"retrieval.items='beyond.csv'"}),
              AllOf(HasSubstr("beyond.csv:3"), HasSubstr("its table ends at 1099")));
  write("odd.csv", {{.user = 1, .item = 3}, {.user = 1, .item = 1234}});
  EXPECT_THAT(refusalOf(run + Words{"data.test='odd.csv'"}),
              AllOf(HasSubstr("odd.csv:3"), HasSubstr("'1234', which names an unknown candidate")));
  EXPECT_THAT(refusalOf(run + Words{"retrieval.group_by='usr'"}), HasSubstr("no column 'usr'"));
  EXPECT_THAT(refusalOf(run + Words{"retrieval.key='id'"}), HasSubstr("no column 'id'"));
  EXPECT_THAT(refusalOf(run + Words{"retrieval.item='score'"}), HasSubstr("no dot product"));
}

} // namespace
} // namespace shardc::test

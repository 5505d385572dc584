#include "tests/runtime/checkpoint/saving.h"

#include <map>
#include <numeric>
#include <random>
#include <set>

namespace shardc::test {
namespace {

using runtime::RowAccess;

/// A hashed table on several servers. An update adds 1 to a row's weight, and 2 to its state.
class SpreadTable {
public:
  SpreadTable(const ir::Parameter &table, int servers) {
    for (int server = 0; server < servers; ++server)
      shards.emplace_back(table, server, servers, /*seed=*/1);
  }

  void update(const std::set<int64_t> &ids) {
    for (Shard &shard : shards) {
      std::vector<int64_t> owned, indices;
      std::ranges::copy_if(ids, std::back_inserter(owned),
                           [&](int64_t id) { return shard.hashed()->owns(id); });
      shard.locate(owned, RowAccess::Update, indices);
      for (const int64_t index : indices)
        if (index >= 0) {
          *shard.row(index) += 1;
          *shard.rowState(index) += 2;
        }
    }
  }

  std::map<int64_t, std::pair<float, float>> rows() const {
    std::map<int64_t, std::pair<float, float>> rows;
    for (const Shard &shard : shards)
      for (const runtime::IndexedRow &row : shard.hashed()->index().list())
        rows[static_cast<int64_t>(row.id())] = {*shard.row(row.index()),
                                                *shard.rowState(row.index())};
    return rows;
  }

  std::vector<Shard> shards;
};

struct Eviction : Saving {
  Eviction() {
    plan =
        ir::parseText("shardc 1\nparameter items : f32[1] table hashed init constant {value = 0} "
                      "row_state [sum] max_rows 3100\n",
                      "");
  }

  ir::Parameter &table() { return plan.parameters.front(); }

  /// Mostly ids that come back, and some that never do.
  std::set<int64_t> nextIds() {
    std::set<int64_t> ids;
    while (ids.size() < 700)
      ids.insert(static_cast<int64_t>(random() % 4 == 0 ? random() : random() % 6000));
    return ids;
  }

  SpreadTable moved(const SpreadTable &from, int servers, int64_t step) {
    std::vector<std::string> records;
    records.reserve(from.shards.size());
    for (const Shard &shard : from.shards)
      records.push_back(writeShards(run, step, fmt::format("s{}", records.size()), {&shard}));
    commit(records, step);
    SpreadTable to(table(), servers);
    for (Shard &shard : to.shards)
      Checkpoint::open(run).load(shard);
    return to;
  }

  std::mt19937_64 random{1};
};

TEST_F(Eviction, KeepsTheMostRecentIdsOfEachVirtualShard) {
  const ir::RowPartition placement = ir::rowPartitionOf(table());
  SpreadTable spread(table(), 2);
  std::map<int64_t, int> lastSeen;
  for (int step = 1; step <= 20; ++step) {
    const std::set<int64_t> ids = nextIds();
    spread.update(ids);
    for (const int64_t id : ids)
      lastSeen[id] = step;
  }
  const auto rows = spread.rows();
  EXPECT_EQ(rows.size(), 3100);
  std::map<int, std::set<int>> kept, evicted;
  for (const auto &[id, step] : lastSeen)
    (rows.contains(id) ? kept : evicted)[placement.virtualShardOf(id)].insert(step);
  ASSERT_EQ(evicted.size(), 3);
  for (const auto &[shard, steps] : evicted)
    EXPECT_LE(*steps.rbegin(), *kept.at(shard).begin());
}

TEST_F(Eviction, GoesOnAlikeAfterALoadOnOtherServers) {
  table().admitAfter = 2;
  SpreadTable undisturbed(table(), 1), moving(table(), 2);
  for (int step = 1; step <= 32; ++step) {
    const std::set<int64_t> ids = nextIds();
    undisturbed.update(ids);
    moving.update(ids);
    if (step % 9 == 0)
      moving = moved(moving, step / 9 * 2 % 5 + 1, step);
  }
  EXPECT_EQ(moving.rows().size(), 3100);
  EXPECT_TRUE(moving.rows() == undisturbed.rows());
}

TEST_F(Eviction, ExpiryLeavesTheIdsOfTheLastStepsAndReusesTheirMemory) {
  // With the limit, which is never reached, ids share few virtual shards.
  for (const int64_t maxRows : {0, 8000}) {
    run = dir.path(std::to_string(maxRows));
    table().maxRows = maxRows;
    table().expireAfter = 5;
    SpreadTable spread(table(), 2);
    std::map<int64_t, int> lastSeen;
    std::map<int64_t, std::pair<float, float>> expected;
    for (int step = 1; step <= 40; ++step) {
      const std::set<int64_t> ids = step % 7 == 0 ? std::set<int64_t>() : nextIds();
      spread.update(ids);
      for (const int64_t id : ids) {
        lastSeen[id] = step;
        expected[id].first += 1;
        expected[id].second += 2;
      }
      std::erase_if(expected, [&](const auto &row) { return lastSeen[row.first] <= step - 5; });
      ASSERT_TRUE(spread.rows() == expected) << step;
      if (step == 13)
        spread = moved(spread, 1, step);
    }
    EXPECT_LE(spread.shards.front().rows(), 6 * 700);
  }
}

TEST_F(Eviction, ALowerLimitHoldsFromTheFirstUpdateAfterALoad) {
  table().maxRows = 0;
  SpreadTable unlimited(table(), 2);
  unlimited.update(nextIds());
  SpreadTable copy = moved(unlimited, 1, 1);
  table().maxRows = 3;
  Shard shard(table(), 0, 1, /*seed=*/1);
  Checkpoint::open(run).load(shard);
  copy.shards = {shard};
  copy.update({-5, -6});
  EXPECT_THAT(copy.rows(), AllOf(testing::SizeIs(3), testing::Contains(testing::Key(-5)),
                                 testing::Contains(testing::Key(-6))));
}

// Indices are what rows, their state and counters take memory by.
TEST_F(Eviction, S22MemoryLevelsOffForRowsAndForCounters) {
  constexpr int64_t kAtOnce = 5000;
  table().admitAfter = 2;
  Shard shard(table(), 0, 1, /*seed=*/1);
  std::vector<int64_t> ids(kAtOnce), indices;
  for (int64_t step = 0; step < 80; ++step) {
    std::iota(ids.begin(), ids.end(), step / 2 * kAtOnce);
    shard.locate(ids, RowAccess::Update, indices);
  }
  EXPECT_EQ(shard.slice().count, 3100);
  EXPECT_LE(shard.rows(), 3100 + kAtOnce);
  EXPECT_EQ(shard.hashed()->counters()->index().size(), 65'536);
  EXPECT_LE(shard.hashed()->counters()->extent(), 65'536 + kAtOnce);
}

} // namespace
} // namespace shardc::test

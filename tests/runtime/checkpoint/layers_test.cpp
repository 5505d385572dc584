// Checkpoints that are written while rows change, and that hold only the changes.
#include "ir/forms/safetensors.h"
#include "tests/runtime/checkpoint/saving.h"

#include <filesystem>
#include <fstream>
#include <future>
#include <map>
#include <numeric>
#include <random>
#include <set>

namespace shardc::test {
namespace {

namespace fs = std::filesystem;
using runtime::RowAccess;

/// Each row's floats by id, and then its stamp if it has one.
using RowsById = std::map<int64_t, std::vector<float>>;

class Layers : public Saving, public testing::WithParamInterface<const char *> {
protected:
  static constexpr int64_t kRows = 5000, kWidth = 64;

  Layers() {
    plan = ir::parseText(
        fmt::format("shardc 1\nparameter items : f32[{},{}] table {}\n", kRows, kWidth, GetParam()),
        "");
    shards = emptyShards(2);
    for (const char *owner : {"server-0", "server-1"})
      writers.emplace_back(run, owner);
    std::set<int64_t> all;
    for (int64_t id = 0; id < kRows; ++id)
      all.insert(id);
    update(all);
    update(all);
  }

  const ir::Parameter &table() const { return plan.parameters.front(); }

  std::vector<Shard> emptyShards(int servers) const {
    std::vector<Shard> made;
    made.reserve(servers);
    for (int server = 0; server < servers; ++server)
      made.push_back(table().isHashed ? Shard(table(), server, servers, /*seed=*/1)
                                      : zeroShard(table(), sliceOf(table(), server, servers)));
    return made;
  }

  /// Gives each row values that no other update gives.
  void update(const std::set<int64_t> &ids) {
    ++updates_;
    for (Shard &shard : shards) {
      std::vector<int64_t> owned, indices;
      std::ranges::copy_if(ids, std::back_inserter(owned), [&](int64_t id) {
        return table().isHashed ? shard.hashed()->owns(id) : id % 2 == shard.slice().first;
      });
      shard.locate(owned, RowAccess::Update, indices);
      for (const auto [id, index] : llvm::zip(owned, indices))
        if (index >= 0) {
          std::iota(shard.row(index), shard.row(index) + shard.rowStride(), static_cast<float>(id));
          shard.row(index)[1] = updates_;
        }
    }
  }

  /// A hashed table gets new ids too.
  void updateSome(int count) {
    std::set<int64_t> ids;
    while (std::ssize(ids) < count)
      ids.insert(static_cast<int64_t>(random_() % (kRows + (table().isHashed ? 500 : 0))));
    update(ids);
  }

  static RowsById rowsOf(const std::vector<Shard> &held) {
    RowsById rows;
    for (const Shard &shard : held) {
      const auto add = [&](int64_t id, int64_t index) {
        rows[id].assign(shard.row(index), shard.row(index) + shard.rowStride());
        if (shard.hashed() != nullptr && shard.hashed()->rows().keepsStamps())
          rows[id].push_back(static_cast<float>(shard.hashed()->rows().stampAt(index)));
      };
      for (int64_t index = 0; shard.hashed() == nullptr && index < shard.rows(); ++index)
        add(shard.slice().first + index * shard.slice().stride, index);
      if (shard.hashed() != nullptr)
        for (const runtime::IndexedRow &row : shard.hashed()->index().list())
          add(static_cast<int64_t>(row.id()), row.index());
    }
    return rows;
  }

  /// Gives the rows that the checkpoint must hold. `meanwhile` runs beside the writing.
  RowsById saveNext(
      const std::function<void()> &meanwhile = [] {}, std::launch how = std::launch::deferred) {
    ++step;
    for (size_t server = 0; server < 2; ++server)
      writers[server].begin(step, {&shards[server]});
    RowsById expected = rowsOf(shards);
    auto reports =
        std::async(how, [&] { return std::vector{writers[0].write(), writers[1].write()}; });
    meanwhile();
    commit(reports.get(), step);
    runtime::keepNewestCheckpoints(run, 1);
    return expected;
  }

  void expectHolds(const std::string &folder, const RowsById &expected) const {
    const Checkpoint checkpoint = Checkpoint::open(folder);
    std::vector<Shard> loaded = emptyShards(3);
    for (Shard &shard : loaded)
      checkpoint.load(shard);
    EXPECT_TRUE(rowsOf(loaded) == expected) << "at step " << step;

    std::vector<float> weights;
    for (const auto &[id, row] : expected)
      weights.insert(weights.end(), row.begin(), row.begin() + kWidth);
    checkpoint.exportSafetensors(dir.path("export"), IfExists::Replace);
    EXPECT_TRUE(ir::readSafetensors(dir.path("export")).back().data.as<float>().equals(weights))
        << "at step " << step;
  }

  std::string newest() const { return runtime::checkpointFolder(run, step); }
  size_t basesOfServer0() const {
    return std::ranges::count_if(fs::directory_iterator(newest()),
                                 [](const auto &file) {
                                   return file.path().filename().string().starts_with("server-0.");
                                 }) -
           1;
  }

  std::vector<Shard> shards;
  std::deque<runtime::ShardWriter> writers;
  int64_t step = 0;

private:
  std::mt19937_64 random_{1};
  float updates_ = 0;
};

TEST_P(Layers, EachCheckpointIsItsMomentAndTheChainIsBounded) {
  std::vector<size_t> bases;
  for (int count = 0; count < 12; ++count) {
    const RowsById expected = saveNext([&] { updateSome(40); },
                                       count % 2 == 0 ? std::launch::async : std::launch::deferred);
    expectHolds(run, expected);
    bases.push_back(basesOfServer0());
    updateSome(40);
  }
  EXPECT_THAT(bases, ElementsAre(0, 1, 2, 3, 4, 5, 6, 7, 8, 0, 1, 2));
}

// The old rows then outgrow their block in memory.
TEST_P(Layers, ACheckpointSurvivesAChangeOfEveryRowAndTheNextIsWhole) {
  const auto changeAll = [&] {
    for (int round = 0; round < 4; ++round)
      updateSome(4000);
  };
  for (const std::launch how : {std::launch::deferred, std::launch::async}) {
    expectHolds(run, saveNext(changeAll, how));
    EXPECT_EQ(basesOfServer0(), 0);
  }
}

TEST_P(Layers, OnePercentOfTheRowsCostsUnderThreePercentAndCopiesAsOneFolder) {
  saveNext();
  const uintmax_t whole = fs::file_size(newest() + "/server-0.safetensors");
  updateSome(kRows / 100);
  const RowsById expected = saveNext();
  const uintmax_t counters = table().admitAfter > 1 ? 24 * kRows : 0;
  EXPECT_LT(fs::file_size(newest() + "/server-0.safetensors"), whole * 3 / 100 + counters);
  fs::copy(newest(), dir.path("copy"));
  fs::remove_all(run);
  expectHolds(dir.path("copy"), expected);
}

TEST_P(Layers, IsWholeAgainIfTheLastCheckpointWasRemoved) {
  saveNext();
  fs::remove_all(newest());
  updateSome(10);
  expectHolds(run, saveNext());
  EXPECT_EQ(basesOfServer0(), 0);
}

TEST_P(Layers, IsWholeAgainIfTheLastCheckpointWasCutShort) {
  saveNext();
  fs::resize_file(newest() + "/server-0.safetensors", 100);
  updateSome(10);
  expectHolds(run, saveNext());
}

TEST_P(Layers, IsWholeAgainIfABaseWasWrittenTo) {
  saveNext();
  updateSome(10);
  saveNext();
  const std::string base = newest() + "/server-0.1.safetensors";
  const fs::file_time_type written = fs::last_write_time(base);
  std::fstream(base, std::ios::in | std::ios::out).seekp(-4, std::ios::end) << "oops";
  // The file system's clock may not have ticked yet.
  fs::last_write_time(base, written + std::chrono::seconds(1));
  updateSome(10);
  expectHolds(run, saveNext());
  EXPECT_EQ(basesOfServer0(), 0);
}

TEST_P(Layers, AMissingBaseIsNamed) {
  saveNext();
  updateSome(10);
  saveNext();
  fs::remove(newest() + "/server-1.1.safetensors");
  EXPECT_THAT(errorOf([&] { Checkpoint::open(run); }), HasSubstr("server-1.1.safetensors"));
}

INSTANTIATE_TEST_SUITE_P(
    Tables, Layers,
    testing::Values("state [sum]", "hashed init constant {value = 0} state [sum] row_state [mean]",
                    "hashed init constant {value = 0} state [sum] max_rows 4900",
                    "hashed init constant {value = 0} state [sum] admit_after 2 max_rows 4900"));

class FixedLayers : public Layers {};
INSTANTIATE_TEST_SUITE_P(Table, FixedLayers, testing::Values("state [sum]"));

TEST_P(FixedLayers, LoadIntoDenseSlicesThatCutThroughRows) {
  saveNext();
  updateSome(1000);
  const RowsById expected = saveNext();
  ASSERT_EQ(basesOfServer0(), 1);
  ir::Parameter dense = table();
  dense.isTable = false;
  std::array<std::vector<float>, 2> loaded, wanted;
  for (int server = 0; server < 77; ++server) {
    Shard shard = zeroShard(dense, sliceOf(dense, server, 77));
    Checkpoint::open(run).load(shard);
    for (const int slot : {0, 1})
      llvm::append_range(loaded.at(slot), slotOf(shard, slot));
  }
  for (const auto &[id, row] : expected)
    for (const int slot : {0, 1})
      llvm::append_range(wanted.at(slot), llvm::ArrayRef(row).slice(slot * kWidth, kWidth));
  EXPECT_TRUE(loaded == wanted);
}

TEST_P(FixedLayers, DoNotPileUpStaleCopiesOfWhatIsWrittenWhole) {
  const ir::Parameter dense{.name = "w", .shape = {4 * kRows * kWidth}};
  const Shard large = zeroShard(dense, ir::wholeSlice(dense));
  uintmax_t whole = 0;
  for (step = 1; step < 6; ++step) {
    writers.front().begin(step, {&shards.front(), &large});
    writers.front().write();
    uintmax_t bytes = 0;
    for (const auto &file : fs::directory_iterator(newest()))
      bytes += file.file_size();
    whole = step == 1 ? bytes : whole;
    EXPECT_LE(bytes, 2 * whole);
  }
}

// Step n moved item n - 1 and user 99 + n from 0 to n. Users expire after 30 steps.
TEST(StoredCheckpoint, Version4OpensWithItsLayers) {
  const TempDir dir;
  Checkpoint::open(sourcePath("tests/fixtures/formats/run-v4"))
      .exportSafetensors(dir.path("export"), IfExists::Refuse);
  std::vector<float> items(40), users(30);
  std::vector<uint64_t> ids(30);
  std::iota(items.begin(), items.begin() + 33, 1.0F);
  std::iota(users.begin(), users.end(), 4.0F);
  std::iota(ids.begin(), ids.end(), 103);
  const std::vector<ir::StoredTensor> stored = ir::readSafetensors(dir.path("export"));
  ASSERT_EQ(stored.size(), 3);
  EXPECT_EQ(stored[0].data.as<float>().vec(), items);
  EXPECT_EQ(stored[1].data.as<uint64_t>().vec(), ids);
  EXPECT_EQ(stored[2].data.as<float>().vec(), users);
}

} // namespace
} // namespace shardc::test

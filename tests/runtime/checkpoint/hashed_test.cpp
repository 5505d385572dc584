#include "ir/forms/safetensors.h"
#include "tests/runtime/checkpoint/saving.h"

#include <map>

namespace shardc::test {
namespace {

using testing::Pair;
using Rows = std::map<uint64_t, std::vector<float>>;

constexpr uint64_t kLastId = std::numeric_limits<uint64_t>::max();

/// Each id's weights and state, gathered from all servers.
Rows loadedOn(int servers, const Checkpoint &checkpoint, const ir::Parameter &table) {
  Rows rows;
  for (int server = 0; server < servers; ++server) {
    Shard shard(table, server, servers, /*seed=*/1);
    checkpoint.load(shard);
    for (const runtime::IndexedRow &row : shard.hashed()->index().list()) {
      EXPECT_EQ(ir::rowPartitionOf(table).ownerOf(row.id(), servers), server);
      rows[row.id()] = {shard.row(row.index()), shard.row(row.index()) + shard.rowStride()};
    }
  }
  return rows;
}

struct HashedCheckpoint : Saving {
  HashedCheckpoint() {
    plan =
        ir::parseText("shardc 1\nparameter items : f32[1,2] table hashed state [velocity]\n", "");
  }

  std::string write(int server, int servers, int64_t step) const {
    const Shard shard(plan.parameters.front(), server, servers, /*seed=*/1);
    for (const auto &[id, values] : llvm::reverse(rows))
      if (shard.hashed()->owns(id))
        std::ranges::copy(values, shard.row(shard.hashed()->add(id)));
    return writeShards(run, step, fmt::format("server-{}", server), {&shard});
  }

  Checkpoint savedBy(int servers) const {
    std::vector<std::string> records(servers);
    for (int server = 0; server < servers; ++server)
      records[server] = write(server, servers, servers);
    commit(records, servers);
    return Checkpoint::open(run);
  }

  Rows rows{{0, {1, 2, 3, 4}},
            {7, {5, 6, 7, 8}},
            {kLastId - 1, {9, 10, 11, 12}},
            {kLastId, {13, 14, 15, 16}}};
};

TEST_F(HashedCheckpoint, LoadsOnAnyNumberOfServers) {
  for (const int writers : {1, 2, 7}) {
    const Checkpoint checkpoint = savedBy(writers);
    for (const int readers : {1, 3, 8})
      EXPECT_EQ(loadedOn(readers, checkpoint, plan.parameters.front()), rows);
  }
}

TEST_F(HashedCheckpoint, MayBeEmpty) {
  rows.clear();
  EXPECT_EQ(loadedOn(1, savedBy(2), plan.parameters.front()), rows);
}

TEST_F(HashedCheckpoint, MatchesStateByNameAndIgnoresTheNominalHeight) {
  ir::Parameter table = plan.parameters.front();
  table.shape = {1000, 2};
  table.state = {"sum_squares", "velocity"};
  EXPECT_THAT(loadedOn(2, savedBy(3), table).at(7), ElementsAre(5, 6, 0, 0, 7, 8));
}

TEST_F(HashedCheckpoint, ExportsIdsAndRowsSortedById) {
  savedBy(3).exportSafetensors(dir.path("w"), IfExists::Refuse);
  const std::vector<ir::StoredTensor> tensors = ir::readSafetensors(dir.path("w"));
  ASSERT_EQ(tensors.size(), 2);
  EXPECT_EQ(tensors[0].name + tensors[0].dtype + tensors[1].name, "items.idsU64items.rows");
  EXPECT_THAT(tensors[0].data.as<uint64_t>().vec(), ElementsAre(0, 7, kLastId - 1, kLastId));
  EXPECT_THAT(tensors[1].shape, ElementsAre(4, 2));
  EXPECT_THAT(tensors[1].data.as<float>().vec(), ElementsAre(1, 2, 5, 6, 9, 10, 13, 14));
}

TEST_F(HashedCheckpoint, IsNotCommittedWithoutEveryServersSlice) {
  EXPECT_THAT(errorOf([&] { commit({write(0, 3, 1), write(2, 3, 1)}, 1); }, Fault::Failure),
              HasSubstr("2 of the 3 slices of 'items'"));
}

TEST_F(HashedCheckpoint, RefusesAFixedTableAndAnotherWidth) {
  const Checkpoint checkpoint = savedBy(1);
  ir::Parameter table = plan.parameters.front();
  table.shape = {1, 3};
  EXPECT_THAT(errorOf([&] { loadedOn(1, checkpoint, table); }), HasSubstr("holds it as [1,2]"));
  table.isHashed = false;
  Shard fixed = zeroShard(table, {.count = 1});
  EXPECT_THAT(errorOf([&] { checkpoint.load(fixed); }),
              HasSubstr("'items' is a hashed table in this checkpoint, but not in the model"));
}

// One step of momentum at 0.25 from weights of 0.5, with gradients of 0.5, -1, -2 and -4.
TEST(StoredHashedCheckpoint, OfVersion1StillOpens) {
  const Checkpoint checkpoint =
      Checkpoint::open(sourcePath("tests/fixtures/formats/run-v1-hashed"));
  EXPECT_EQ(checkpoint.plan().cluster.servers, 2);
  EXPECT_THAT(loadedOn(3, checkpoint, checkpoint.plan().parameter("items")),
              ElementsAre(Pair(0, ElementsAre(0.375, 0.375, 0.5, 0.5)),
                          Pair(7, ElementsAre(0.75, 0.75, -1, -1)),
                          Pair(kLastId - 1, ElementsAre(1, 1, -2, -2)),
                          Pair(kLastId, ElementsAre(1.5, 1.5, -4, -4))));
}

} // namespace
} // namespace shardc::test

#include "runtime/params/shard.h"
#include "tests/support/testing.h"

namespace shardc::test {
namespace {

using runtime::RowAccess;
using runtime::Shard;

struct HashedTable : testing::Test {
  static std::vector<int64_t> locate(Shard &shard, const std::vector<int64_t> &ids,
                                     RowAccess access = RowAccess::Train) {
    std::vector<int64_t> indices;
    shard.locate(ids, access, indices);
    return indices;
  }

  static std::vector<float> rowAndState(const Shard &shard, int64_t index) {
    return {shard.row(index), shard.row(index) + shard.rowStride()};
  }

  ir::Parameter table{.name = "items",
                      .shape = {3, 2},
                      .isTable = true,
                      .isHashed = true,
                      .initializer = {.kind = "constant", .settings = {{"value", 0.5}}},
                      .state = {"sum_squares"}};
  Shard shard{table, /*owner=*/0, /*owners=*/1, /*seed=*/1};
};

TEST_F(HashedTable, GivesEveryIdARowOfItsOwnOnFirstUse) {
  EXPECT_EQ(shard.rows(), 0);
  constexpr int64_t kHighBit = std::numeric_limits<int64_t>::min();
  EXPECT_THAT(locate(shard, {0, -1, -2, 3, kHighBit, int64_t{1} << 32, 0, -1}),
              ElementsAre(0, 1, 2, 3, 4, 5, 0, 1));
  EXPECT_EQ(shard.rows(), 6);
  EXPECT_THAT(rowAndState(shard, 5), ElementsAre(0.5, 0.5, 0, 0));
}

TEST_F(HashedTable, APeekReadsZerosAndMakesNothing) {
  locate(shard, {7});
  const std::vector<int64_t> indices = locate(shard, {8, 7}, RowAccess::Peek);
  EXPECT_THAT(rowAndState(shard, indices[0]), ElementsAre(0, 0, 0, 0));
  EXPECT_THAT(rowAndState(shard, indices[1]), ElementsAre(0.5, 0.5, 0, 0));
  EXPECT_EQ(shard.rows(), 1);
}

TEST_F(HashedTable, KeepsItsRowsAsItGrows) {
  constexpr int64_t kRows = 200'000, kApart = 1'000'003;
  std::vector<int64_t> ids;
  for (int64_t row = 0; row < kRows; ++row) {
    ids.push_back(row * kApart);
    *shard.row(locate(shard, {ids.back()}).front()) = static_cast<float>(row);
  }
  const std::vector<int64_t> indices = locate(shard, ids, RowAccess::Peek);
  int64_t kept = 0;
  for (int64_t row = 0; row < kRows; ++row)
    kept += *shard.row(indices[row]) == static_cast<float>(row) ? 1 : 0;
  EXPECT_EQ(kept, kRows);
  EXPECT_EQ(shard.rows(), kRows);
}

TEST_F(HashedTable, RefusesAnotherServersId) {
  Shard other(table, 1 - ir::rowPartitionOf(table).ownerOf(-1, 2), /*owners=*/2, /*seed=*/1);
  EXPECT_THAT(errorOf([&] { locate(other, {-1}); }, Fault::Failure),
              HasSubstr("row 18446744073709551615 of 'items' is not held here"));
}

TEST_F(HashedTable, DrawsARowAsItsFixedTwinDoesWhateverCameFirst) {
  table.initializer = {.kind = "normal", .settings = {{"std", 1}}};
  ir::Parameter twin = table;
  twin.isHashed = false;
  Shard fixed(twin, {.count = 3}, runtime::allocateHost(ir::storedBytes(twin, 3)));
  fixed.initialize(/*seed=*/1);
  const std::vector<int64_t> indices = locate(shard, {99, 2, 0});
  EXPECT_EQ(rowAndState(shard, indices[1]), rowAndState(fixed, 2));
  EXPECT_EQ(rowAndState(shard, indices[2]), rowAndState(fixed, 0));
}

} // namespace
} // namespace shardc::test

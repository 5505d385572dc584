#include "runtime/params/row_cache.h"
#include "tests/support/testing.h"

#include <map>
#include <random>

namespace shardc::test {
namespace {

using runtime::RowCache;
using Ids = std::vector<int64_t>;

Ids indicesIn(RowCache &cache, const Ids &ids) {
  Ids indices(ids.size());
  cache.find(ids, indices.data());
  return indices;
}

TEST(RowCache, TheSameQuestionSeesWhatHasChangedSince) {
  RowCache cache(/*rowStride=*/2);
  const Ids asked{7, -1, 0};
  EXPECT_THAT(indicesIn(cache, asked), ElementsAre(-1, -1, -1));
  ASSERT_TRUE(cache.add({0, 7}));
  EXPECT_THAT(indicesIn(cache, asked), ElementsAre(1, -1, 0));
  cache.clear();
  ASSERT_TRUE(cache.add({-1, 5}));
  EXPECT_THAT(indicesIn(cache, asked), ElementsAre(-1, 0, -1));
}

TEST(RowCache, RefusesAnIdThatItHas) {
  RowCache cache(/*rowStride=*/1);
  ASSERT_TRUE(cache.add({1, 2}));
  EXPECT_FALSE(cache.add({3, 2}));
}

TEST(RowCache, AgreesWithAMapAsItGrows) {
  RowCache cache(/*rowStride=*/1);
  std::map<int64_t, int64_t> expected;
  std::mt19937_64 random(1);
  for (int step = 0; step < 30; ++step) {
    Ids asked, lacking, indices;
    for (int draw = 0; draw < 200; ++draw) {
      const auto id = static_cast<int64_t>((random() % 4000) << 52);
      const auto [entry, isNew] = expected.try_emplace(id, std::ssize(expected));
      if (isNew)
        lacking.push_back(id);
      asked.push_back(id);
      indices.push_back(entry->second);
    }
    ASSERT_TRUE(cache.add(lacking));
    ASSERT_EQ(indicesIn(cache, asked), indices);
    for (const int64_t id : lacking)
      cache.firstRow()[expected.at(id)] = static_cast<float>(id);
  }
  for (const auto &[id, index] : expected)
    EXPECT_EQ(cache.firstRow()[index], static_cast<float>(id));
  EXPECT_EQ(cache.firstRow()[-1], 0);
}

} // namespace
} // namespace shardc::test

#include "runtime/params/distinct_index.h"
#include "tests/support/testing.h"

#include <numeric>

namespace shardc::test {
namespace {

TEST(DistinctIndex, NumbersIdsAsFirstSeenOnBothSidesOfSixteenBits) {
  runtime::DistinctIndex index;
  for (const int64_t count : {0, 1, 65'534, 65'535, 65'536, 70'000, 3}) {
    std::vector<int64_t> ids(count), distinct(count), inverse(count), positions(count);
    std::iota(positions.begin(), positions.end(), 0);
    std::ranges::transform(positions, ids.begin(), [](int64_t n) { return 5 - n * n; });
    index.reset(distinct.data(), count);
    for (int pass = 0; pass < 2; ++pass) {
      index.add(ids, inverse.data());
      EXPECT_EQ(index.count(), count);
      EXPECT_TRUE(distinct == ids && inverse == positions) << count;
    }
  }
}

} // namespace
} // namespace shardc::test

#include "tests/runtime/cuda/conformance/gpus.h"
#include "tests/runtime/cuda/conformance/ranks.h"
#include "tests/support/testing.h"

#include <future>
#include <numeric>

namespace shardc::test {
namespace {

using runtime::Allocation;
using testing::Each;

TEST(Collectives, SumSeveralBucketsAtOnce) {
  const auto sum = [](const Rank &rank) {
    const auto own = static_cast<float>(rank.number + 1);
    const Allocation large = rank.upload(std::vector(1001, own)), small = rank.upload({-own});
    const auto first = rank.collective.startAllReduce("large", large.get(), 1001, ir::DType::F32);
    const auto second = rank.collective.startAllReduce("small", small.get(), 1, ir::DType::F32);
    rank.collective.wait(rank.collective.startAllReduce("empty", nullptr, 0, ir::DType::F32));
    rank.collective.wait(second);
    rank.collective.wait(first);
    const float total = static_cast<float>(rank.size * (rank.size + 1)) / 2;
    EXPECT_THAT(rank.download(large, 1001), Each(total));
    EXPECT_THAT(rank.download(small, 1), ElementsAre(-total));
  };
  EXPECT_THAT(onGpuRanks(ranksUpTo(4), sum), Each(""));
}

// A float cannot hold 1e8 + 1, so the order decides which ones are lost.
TEST(Collectives, SumInTheOrderOfTheRanks) {
  const auto sum = [](const Rank &rank) {
    const std::vector terms{1e8F, 1.0F, -1e8F, 1.0F};
    const float expected = std::accumulate(terms.begin(), terms.begin() + rank.size, 0.0F);
    for (const int64_t count : {1, 5, 16, 1003}) {
      const Allocation values = rank.upload(std::vector(count, terms[rank.number]));
      rank.collective.wait(
          rank.collective.startAllReduce("bucket", values.get(), count, ir::DType::F32));
      EXPECT_THAT(rank.download(values, count), Each(expected)) << count;
    }
  };
  for (const int most : {3, 4})
    EXPECT_THAT(onGpuRanks(ranksUpTo(most), sum), Each(""));
}

TEST(Collectives, GatherUnevenAndEmptyShares) {
  const auto gather = [](const Rank &rank) {
    const std::vector own((rank.number + 2) % 3, static_cast<float>(rank.number));
    std::vector<int64_t> bytes(rank.size);
    rank.collective.allGatherSizes("sizes", {std::ssize(own) * 4}, bytes);
    const Allocation all = rank.queue.allocate(std::reduce(bytes.begin(), bytes.end()));
    rank.collective.allGather("rows", rank.upload(own).get(), all.get(), bytes);
    std::vector<float> expected;
    for (int other = 0; other < rank.size; ++other)
      expected.insert(expected.end(), (other + 2) % 3, static_cast<float>(other));
    EXPECT_EQ(rank.download(all, expected.size()), expected);
  };
  EXPECT_THAT(onGpuRanks(ranksUpTo(4), gather), Each(""));
}

// Rank r has (r + s) % 3 rows for rank s, each of two floats with the value 10 r + s.
TEST(Collectives, ExchangeUnevenAndEmptyRuns) {
  const auto exchange = [](const Rank &rank) {
    std::vector<int64_t> rows;
    std::vector<float> own, expected;
    for (int other = 0; other < rank.size; ++other) {
      rows.push_back((rank.number + other) % 3);
      own.insert(own.end(), 2 * rows.back(), static_cast<float>(10 * rank.number + other));
      expected.insert(expected.end(), 2 * rows.back(),
                      static_cast<float>(10 * other + rank.number));
    }
    const auto between = [&](const void *from, void *to) {
      return runtime::Exchange{
          .from = from, .to = to, .sent = rows, .received = rows, .rowBytes = 2 * sizeof(float)};
    };
    const Allocation from = rank.upload(own), to = rank.queue.allocate(own.size() * sizeof(float));
    rank.collective.allToAll("rows", between(from.get(), to.get()));
    EXPECT_EQ(rank.download(to, own.size()), expected);
    std::vector<float> first(own.size()), second(own.size());
    rank.collective.allToAllOnHost(
        "ids", {between(own.data(), first.data()), between(own.data(), second.data())});
    EXPECT_EQ(first, expected);
    EXPECT_EQ(second, expected);
  };
  EXPECT_THAT(onGpuRanks(ranksUpTo(4), exchange), Each(""));
}

class TwoGpus : public testing::Test {
protected:
  void SetUp() override {
    if (ranksUpTo(2) < 2)
      GTEST_SKIP() << "this needs two GPUs";
  }
};

TEST_F(TwoGpus, ASentBufferMayBeReusedAtOnce) {
  const auto exchange = [](const Rank &rank) {
    const Allocation value = rank.upload({1});
    for (const float sent : {2.0F, 3.0F})
      if (rank.number == 0) {
        rank.queue.upload(value.get(), &sent, sizeof sent);
        rank.collective.send("edge", 1, value.get(), sizeof sent);
      } else {
        rank.collective.receive("edge", 0, value.get(), sizeof sent);
        EXPECT_THAT(rank.download(value, 1), ElementsAre(sent));
      }
  };
  EXPECT_THAT(onGpuRanks(2, exchange), Each(""));
}

TEST_F(TwoGpus, APeerThatStallsIsNamedAtTheDeadline) {
  std::promise<void> hasGivenUp;
  const auto stall = [&](const Rank &rank) {
    if (rank.number == 1) {
      hasGivenUp.get_future().wait_for(std::chrono::minutes(1));
      return;
    }
    const Allocation value = rank.upload({1});
    const std::shared_ptr<void> onExit(nullptr, [&](void *) { hasGivenUp.set_value(); });
    rank.collective.wait(rank.collective.startAllReduce("bucket", value.get(), 1, ir::DType::F32));
    rank.download(value, 1);
  };
  EXPECT_THAT(onGpuRanks(2, stall, runtime::Seconds(3)).front(),
              AllOf(HasSubstr("trainer 1"), HasSubstr("bucket")));
}

} // namespace
} // namespace shardc::test

#include "runtime/executor/thread_pool.h"
#include "tests/support/testing.h"

#include <stdexcept>

namespace shardc::test {
namespace {

constexpr int64_t kWorthAThread = int64_t{1} << 20;

TEST(ThreadPool, CoversEachItemOnceInLoopAfterLoop) {
  runtime::ThreadPool pool(4);
  for (int64_t loop = 0; loop < 2000; ++loop) {
    std::vector<int> visits(loop % 11);
    pool.split(std::ssize(visits), kWorthAThread, [&](int64_t begin, int64_t end) {
      for (int64_t item = begin; item < end; ++item)
        ++visits[item];
    });
    ASSERT_THAT(visits, testing::Each(1));
  }
}

TEST(ThreadPool, PassesOnTheErrorThatOneThreadWouldMeetAndGoesOn) {
  runtime::ThreadPool pool(4);
  const auto failFrom = [&](int64_t first) {
    pool.split(4, kWorthAThread, [=](int64_t begin, int64_t) {
      if (begin >= first)
        throw std::runtime_error(std::to_string(begin));
    });
  };
  for (const int64_t first : {1, 3, 0, 2})
    EXPECT_THAT([&] { failFrom(first); },
                testing::ThrowsMessage<std::runtime_error>(std::to_string(first)));
  EXPECT_NO_THROW(failFrom(4));
}

} // namespace
} // namespace shardc::test

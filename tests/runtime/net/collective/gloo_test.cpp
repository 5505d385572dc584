#include "ir/core/collective_choice.h"
#include "runtime/net/collective/gloo_collective.h"
#include "runtime/net/collective/gloo_mesh.h"
#include "runtime/net/collective/rendezvous.h"
#include "runtime/net/in_process.h"
#include "runtime/net/sockets.h"
#include "tests/support/deadlines.h"
#include "tests/support/testing.h"

#include <llvm/ADT/ScopeExit.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <future>
#include <numeric>
#include <thread>

namespace shardc::test {
namespace {

using namespace runtime;

/// Runs `work` on each rank, as threads. Gives each rank's error, or "".
std::vector<std::string> onRanks(int size, const std::function<void(int, Collective &)> &work,
                                 Seconds timeout = Seconds(60)) {
  InProcessNetwork network;
  std::vector<std::string> errors(size);
  const auto runRank = [&](int rank) {
    ChannelOptions options{
        .self = Peer::trainer(rank), .timeout = timeout, .startupTimeout = Seconds(120)};
    for (int other = 0; other < size; ++other)
      if ((other == 0) != (rank == 0))
        options.peers.push_back(Peer::trainer(other));
    const auto channel = network.join(options);
    try {
      channel->connect();
      const auto collective =
          openGloo({.channel = *channel, .rank = rank, .size = size, .timeout = timeout});
      work(rank, *collective);
      collective->close();
      channel->close();
    } catch (const Error &error) {
      errors[rank] = error.cause();
      channel->abort(error.cause());
    }
  };
  {
    std::vector<std::jthread> ranks;
    ranks.reserve(size);
    for (int rank = 0; rank < size; ++rank)
      ranks.emplace_back(runRank, rank);
  }
  return errors;
}

const auto kNoErrors = testing::Each("");

class GlooRanks : public testing::TestWithParam<int> {};
INSTANTIATE_TEST_SUITE_P(Gloo, GlooRanks, testing::Values(1, 2, 5));

TEST_P(GlooRanks, SumsSeveralBuffersAtOnce) {
  const int size = GetParam(), total = size * (size + 1) / 2;
  const auto sum = [&](int rank, Collective &collective) {
    std::vector<float> large(300'001, static_cast<float>(rank + 1));
    int64_t wide = int64_t{rank + 1} << 40;
    const auto first =
        collective.startAllReduce("large", large.data(), std::ssize(large), ir::DType::F32);
    const auto second = collective.startAllReduce("wide", &wide, 1, ir::DType::I64);
    collective.wait(collective.startAllReduce("empty", nullptr, 0, ir::DType::F32));
    collective.wait(second);
    collective.wait(first);
    EXPECT_EQ(std::ranges::count(large, static_cast<float>(total)), std::ssize(large));
    EXPECT_EQ(wide, int64_t{total} << 40);
  };
  EXPECT_THAT(onRanks(size, sum), kNoErrors);
}

TEST_P(GlooRanks, GathersUnevenAndEmptyContributions) {
  const int size = GetParam();
  const auto gather = [&](int rank, Collective &collective) {
    const std::string own(rank % 3, static_cast<char>('a' + rank));
    std::vector<int64_t> bytes(size);
    collective.allGatherSizes("sizes", std::ssize(own), bytes);
    std::string all(std::accumulate(bytes.begin(), bytes.end(), int64_t{0}), '?');
    collective.allGather("text", own.data(), all.data(), bytes);
    EXPECT_EQ(all, (std::map<int, std::string>{{1, ""}, {2, "b"}, {5, "bcce"}}.at(size)));
  };
  EXPECT_THAT(onRanks(size, gather), kNoErrors);
}

TEST(Gloo, EveryAlgorithmIsRightForAnyCountOfRanksAndValues) {
  for (const int size : {2, 3, 4, 6, 7, 12}) {
    const auto work = [&](int rank, Collective &collective) {
      for (const int64_t count : {1, 2, 5, 13, 1'001, 50'003}) {
        std::vector<int64_t> own(count), sum(count), all(count * size), expected(count * size);
        std::iota(own.begin(), own.end(), rank * count);
        collective.allGatherSizes("all", own, all);
        std::iota(expected.begin(), expected.end(), 0);
        EXPECT_TRUE(all == expected) << count << " on " << size;
        for (const int64_t value : expected)
          sum[value % count] += value;
        collective.wait(collective.startAllReduce("sum", own.data(), count, ir::DType::I64));
        EXPECT_TRUE(own == sum) << count << " on " << size;
      }
    };
    EXPECT_THAT(onRanks(size, work), kNoErrors);
  }
}

TEST(Gloo, SmallCollectivesSendNLogNMessages) {
  std::atomic<int64_t> messages = 0;
  const auto work = [&](int, Collective &collective) {
    std::vector<int64_t> values(1000), all(16);
    collective.wait(collective.startAllReduce("sum", values.data(), 1000, ir::DType::I64));
    collective.allGatherSizes("all", {1}, all);
    messages += collective.sent().messages;
  };
  EXPECT_THAT(onRanks(16, work), kNoErrors);
  // Each rank halves and doubles four times. A gather and a broadcast each take 15.
  EXPECT_LE(messages, 16 * 8 + 2 * 15);
}

TEST(Gloo, SendsInOrderBetweenRanksThatTheChannelDoesNotLink) {
  const auto pass = [](int rank, Collective &collective) {
    for (const int64_t expected : {7, 8}) {
      int64_t value = rank == 1 ? expected : 0;
      if (rank == 1)
        collective.send("value", 2, &value, sizeof value);
      if (rank == 2)
        collective.receive("value", 1, &value, sizeof value);
      EXPECT_EQ(value, rank == 0 ? 0 : expected);
    }
    EXPECT_EQ(collective.sent().bytes, rank == 1 ? 16 : 0);
  };
  EXPECT_THAT(onRanks(3, pass), kNoErrors);
}

void sumOne(Collective &collective) {
  float value = 1;
  collective.wait(collective.startAllReduce("bucket", &value, 1, ir::DType::F32));
}

TEST(Gloo, NamesThePeerThatFailed) {
  const auto work = [](int rank, Collective &collective) {
    if (rank == 2)
      throw failure("", "its disk is full");
    sumOne(collective);
  };
  const std::vector<std::string> errors = onRanks(3, work);
  for (const int rank : {0, 1})
    EXPECT_THAT(errors[rank], AllOf(HasSubstr("trainer 2"), HasSubstr("its disk is full")));
}

// The others give up while bytes still flow between them, which ThreadSanitizer watches.
TEST(Gloo, NamesThePeerThatLeftInTheMidstOfAnyAlgorithm) {
  constexpr int kRanks = 5, kLeaving = 3, kAlgorithms = 3;
  for (const int64_t count : {int64_t{100}, kRanks * ir::kBytesForARing / 8})
    for (int lastCall = 0; lastCall < 2 * kAlgorithms; ++lastCall) {
      const auto work = [&](int rank, Collective &collective) {
        std::vector<int64_t> own(count * kRanks), all(own.size());
        const std::vector<int64_t> runs(kRanks, count);
        for (int call = 0; rank != kLeaving || call <= lastCall; ++call)
          if (call % kAlgorithms == 0)
            collective.wait(collective.startAllReduce("sum", own.data(), count, ir::DType::I64));
          else if (call % kAlgorithms == 1)
            collective.allGatherSizes("all", {own.data(), static_cast<size_t>(count)}, all);
          else
            collective.allToAll("swap", Exchange{own.data(), all.data(), runs, runs, 8});
        throw failure("", "its disk is full");
      };
      std::vector<std::string> errors = onRanks(kRanks, work);
      errors.erase(errors.begin() + kLeaving);
      EXPECT_THAT(errors, testing::Each(HasSubstr("trainer 3 failed: its disk is full")));
    }
}

/// Cuts one of the connections that have both ends in this process.
void cutALink() {
  const std::vector<Connection> all = ownConnections();
  for (int socket = 0; socket < sysconf(_SC_OPEN_MAX); ++socket)
    if (const std::optional<Connection> link = connectionOf(socket))
      for (const Connection &other : all)
        if (other.own.text() == link->remote.text() && shutdown(socket, SHUT_RDWR) == 0)
          return;
  throw internalError("there is no link to cut");
}

TEST(Gloo, ALinkCutBetweenLivingRanksIsAnErrorOnAll) {
  constexpr int kRanks = 4;
  std::promise<void> cutting;
  const std::shared_future<void> isCut = cutting.get_future();
  const auto work = [&](int rank, Collective &collective) {
    if (rank == 0) {
      cutALink();
      cutting.set_value();
    }
    isCut.wait_for(Seconds(60));
    std::vector<int64_t> own(kRanks), all(kRanks);
    const std::vector<int64_t> runs(kRanks, 1);
    collective.allToAll("swap", Exchange{own.data(), all.data(), runs, runs, 8});
  };
  EXPECT_THAT(onRanks(kRanks, work),
              testing::Each(HasSubstr("a link to another trainer broke in 'swap'")));
}

TEST(Gloo, NamesThePeerThatNeverJoins) {
  std::string error;
  EXPECT_TRUE(holdsWithSomeDeadline(3, [&](Seconds deadline) {
    std::promise<void> gaveUp;
    const auto work = [&](int rank, Collective &collective) {
      const auto letRankTwoGo = llvm::make_scope_exit([&] {
        if (rank == 0)
          gaveUp.set_value();
      });
      sumOne(collective);
      if (rank == 2)
        gaveUp.get_future().wait_for(20 * deadline);
      else
        sumOne(collective);
    };
    error = onRanks(3, work, deadline)[0];
    return testing::Value(error, AllOf(HasSubstr("trainer 2"), HasSubstr("bucket")));
  })) << error;
}

TEST(Gloo, RefusesAConnectionThatIsNotThePeers) {
  InProcessNetwork network;
  const auto first = network.join({.self = Peer::trainer(0), .peers = {Peer::trainer(1)}});
  const auto second = network.join({.self = Peer::trainer(1), .peers = {Peer::trainer(0)}});
  auto opening = std::async(std::launch::async, [&] {
    const CollectiveSetup setup{.channel = *first, .rank = 0, .size = 2, .timeout = Seconds(60)};
    return errorOf([&] { openGloo(setup); }, Fault::Failure);
  });

  // Trainer 1 is played by hand: the socket that reaches trainer 0 is not the one that it names.
  const CollectiveSetup setup{.channel = *second, .rank = 1, .size = 2};
  GlooMesh between(1, 2, "127.0.0.1", [](const std::exception_ptr &) {});
  const std::vector<char> own = between.addressFor(0);
  const std::string theirs =
      swapTexts(setup, "collective.address", {{own.begin(), own.end()}, ""}).front();
  between.connect(0, {theirs.begin(), theirs.end()});
  swapTexts(setup, "collective.ends", {"127.0.0.1:1", ""});
  EXPECT_THAT(opening.get(), HasSubstr("another process took the place of trainer 1"));
}

TEST(Gloo, GivesUpASumThatNoPeerJoins) {
  std::vector<float> values(1000);
  const auto work = [&](int rank, Collective &collective) {
    if (rank == 1)
      return;
    collective.startAllReduce("bucket", values.data(), std::ssize(values), ir::DType::F32);
    throw failure("", "a bad row");
  };
  EXPECT_THAT(onRanks(2, work), testing::Each(HasSubstr("a bad row")));
}

} // namespace
} // namespace shardc::test

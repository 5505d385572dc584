#include "runtime/net/in_process.h"
#include "runtime/net/listener.h"
#include "runtime/net/wire.h"
#include "tests/runtime/net/helpers.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <future>
#include <numeric>
#include <span>
#include <thread>

namespace shardc::runtime {
namespace {

using namespace test;

/// A server and two trainers, each linked to the server alone.
class Contract : public ::testing::TestWithParam<std::string> {
protected:
  Contract() {
    if (GetParam().starts_with("Ucx"))
      ::setenv("UCX_TLS", GetParam() == "UcxTcp" ? "tcp" : "sm", /*replace=*/1);
    if (GetParam() != "InProcess")
      for (const Peer peer : {kServer, kTrainer, kOther})
        endpoints_[peer] = listeners_.try_emplace(peer, Endpoint{}).first->second.endpoint();
  }

  std::unique_ptr<Channel> join(Peer self, std::vector<Peer> peers, Seconds timeout) {
    ChannelOptions options{.self = self,
                           .peers = std::move(peers),
                           .jobId = "job",
                           .timeout = timeout,
                           .sharesMemory = GetParam() == "SharedMemory" ||
                                           (GetParam() == "Mixed" && self != kOther),
                           .usesUcx = GetParam().starts_with("Ucx")};
    return listeners_.empty() ? network_.join(options)
                              : std::move(listeners_.at(self)).open(options, endpoints_);
  }

  void start(Seconds serverTimeout = kLong, Seconds trainerTimeout = kLong) {
    trainer = join(kTrainer, {kServer}, trainerTimeout);
    server = join(kServer, {kTrainer, kOther}, serverTimeout);
    other = join(kOther, {kServer}, kLong);
    for (Channel *channel : {server.get(), trainer.get(), other.get()})
      connectPatiently(*channel);
  }

  /// Each word holds its own index, so that a misplaced chunk shows.
  void expectIntact(size_t words) {
    Payload payload = trainer->allocate(words * sizeof(uint64_t));
    const std::span sent(reinterpret_cast<uint64_t *>(payload.data()), words);
    std::iota(sent.begin(), sent.end(), uint64_t{0});
    trainer->send(kServer, "weights", std::move(payload));

    payload = server->receive(kTrainer, "weights");
    ASSERT_EQ(payload.size(), words * sizeof(uint64_t));
    EXPECT_EQ(reinterpret_cast<uintptr_t>(payload.data()) % 64, 0U);
    const auto *received = reinterpret_cast<const uint64_t *>(payload.data());
    size_t intact = 0;
    while (intact < words && received[intact] == intact)
      ++intact;
    EXPECT_EQ(intact, words);
  }

  std::unique_ptr<Channel> server, trainer, other;

private:
  InProcessNetwork network_;
  std::map<Peer, Listener> listeners_;
  std::map<Peer, Endpoint> endpoints_;
};

TEST_P(Contract, MatchesByPeerAndEdgeInTheOrderSent) {
  start();
  sendText(*trainer, kServer, "a", "first");
  sendText(*trainer, kServer, "b", "second");
  sendText(*trainer, kServer, "a", "third");
  sendText(*other, kServer, "a", "fourth");
  EXPECT_EQ(receiveText(*server, kOther, "a"), "fourth");
  EXPECT_EQ(receiveText(*server, kTrainer, "b"), "second");
  EXPECT_EQ(receiveText(*server, kTrainer, "a"), "first");
  EXPECT_EQ(receiveText(*server, kTrainer, "a"), "third");
  EXPECT_EQ(trainer->sent().messages, 3);
  EXPECT_EQ(trainer->sent().bytes, 16);
}

TEST_P(Contract, CarriesMessagesOfAnySizeIntact) {
  start();
  for (const size_t bytes : {size_t{0}, size_t{8}, kChunkBytes, 2 * kChunkBytes + 8})
    expectIntact(bytes / sizeof(uint64_t));
}

// In shared memory, these fill the queue, use up the buffers of their size, and have names that are
// too long, so they switch between shared memory and the stream.
TEST_P(Contract, KeepsTheOrderOfABacklog) {
  start();
  constexpr int kMessages = 1500;
  const auto edgeOf = [](int i) { return std::string(i % 50 == 7 ? 300 : 1 + i % 3, 'e'); };
  for (int i = 0; i < kMessages; ++i)
    sendText(*trainer, kServer, edgeOf(i), std::to_string(i));
  trainer->close();
  for (int i = 0; i < kMessages; ++i) {
    const Arrival arrival =
        server->next(kTrainer, Senders::Any, [](Peer, std::string_view) { return true; });
    ASSERT_EQ(arrival.edge, edgeOf(i));
    ASSERT_EQ(receiveText(*server, kTrainer, arrival.edge), std::to_string(i));
  }
}

TEST_P(Contract, ASharedPayloadLastsUntilItsLastHolderDropsIt) {
  start();
  Payload payload = server->allocate(3);
  std::ranges::fill_n(payload.data(), 3, std::byte{'w'});
  server->send(kTrainer, "pull", payload.share());
  server->send(kOther, "pull", std::move(payload));
  EXPECT_EQ(receiveText(*trainer, kServer, "pull"), "www");
  const Payload held = other->receive(kServer, "pull");
  sendText(*server, kTrainer, "pull", "new");
  EXPECT_EQ(receiveText(*trainer, kServer, "pull"), "new");
  server.reset();
  other.reset();
  EXPECT_EQ(held.text(), "www");
}

TEST_P(Contract, PassesAReceivedPayloadOn) {
  start();
  sendText(*trainer, kServer, "a", "first");
  server->send(kOther, "a", server->receive(kTrainer, "a"));
  sendText(*server, kOther, "a", "second");
  EXPECT_EQ(receiveText(*other, kServer, "a"), "first");
  EXPECT_EQ(receiveText(*other, kServer, "a"), "second");
}

// A lost wake-up would cost a slice of half a second each time, and so the test's time limit.
TEST_P(Contract, ThreadsThatWaitOnEdgesOfTheirOwnAreEachWoken) {
  start();
  constexpr int kRounds = 300;
  std::vector<std::future<void>> threads;
  for (const char *edge : {"a", "b"}) {
    threads.push_back(std::async(std::launch::async, [this, edge] {
      for (int i = 0; i < kRounds; ++i)
        sendText(*server, kTrainer, edge, receiveText(*server, kTrainer, edge) + edge);
    }));
    threads.push_back(std::async(std::launch::async, [this, edge] {
      for (int i = 0; i < kRounds; ++i) {
        sendText(*trainer, kServer, edge, std::to_string(i));
        EXPECT_EQ(receiveText(*trainer, kServer, edge), std::to_string(i) + edge);
      }
    }));
  }
  for (std::future<void> &thread : threads)
    thread.get();
}

bool anything(Peer, std::string_view) { return true; }

TEST_P(Contract, NextNamesTheOldestThatIsWantedAndLeavesIt) {
  start();
  sendText(*server, kTrainer, "z", "1");
  sendText(*server, kTrainer, "a", "2");
  EXPECT_EQ(
      trainer->next(kServer, Senders::Any, [](Peer, std::string_view edge) { return edge == "a"; })
          .edge,
      "a");
  EXPECT_EQ(trainer->next(kServer, Senders::Any, anything).edge, "z");
  EXPECT_TRUE(trainer->hasArrived(kServer, "z"));
  EXPECT_EQ(receiveText(*trainer, kServer, "z"), "1");
  EXPECT_FALSE(trainer->hasArrived(kServer, "z"));
  EXPECT_EQ(trainer->next(kServer, Senders::Any, anything).edge, "a");
}

TEST_P(Contract, WaitingForAPeerThatHasFinishedFails) {
  start();
  trainer->close();
  EXPECT_THAT(errorOf([&] { server->receive(kTrainer, "push"); }, Fault::Failure),
              HasSubstr("trainer 0 finished without sending 'push'"));
  EXPECT_THAT(errorOf([&] { server->next(kTrainer, Senders::Any, anything); }, Fault::Failure),
              HasSubstr("trainer 0 finished"));
}

TEST_P(Contract, AnAbortEndsEveryWaitButLosesNoEarlierMessage) {
  start();
  sendText(*other, kServer, "a", "before");
  other->abort("its disk is full");
  EXPECT_THAT(errorOf([&] { server->receive(kTrainer, "a"); }, Fault::Peer),
              HasSubstr("trainer 1 failed: its disk is full"));
  EXPECT_EQ(receiveText(*server, kOther, "a"), "before");
}

TEST_P(Contract, DestroyingAChannelAbortsItAndPassesTheCauseOn) {
  start();
  other.reset();
  errorOf([&] { server->receive(kOther, "a"); }, Fault::Peer);
  server.reset();
  EXPECT_THAT(errorOf([&] { trainer->receive(kServer, "a"); }, Fault::Peer),
              HasSubstr("server 0 failed: trainer 1 failed"));
}

TEST_P(Contract, AWaitThatRunsOutNamesThePeerAndTheEdge) {
  start(kShort);
  EXPECT_THAT(errorOf([&] { server->receive(kOther, "push"); }, Fault::Failure),
              HasSubstr("no message 'push' came from trainer 1 in 0.1 s"));
}

TEST_P(Contract, BlameReachesThePeerBehindTheOneAwaited) {
  start(kLong, kShort);
  auto serving = std::async(std::launch::async, [&] { return receiveText(*server, kOther, "a"); });
  // The first probes may find the server not yet waiting.
  std::string error;
  for (int attempt = 0; attempt < 100 && error.find("waiting") == std::string::npos; ++attempt)
    error = errorOf([&] { trainer->receive(kServer, "pull"); }, Fault::Failure);
  EXPECT_THAT(error, HasSubstr("it is waiting for trainer 1"));
  sendText(*other, kServer, "a", "at last");
  EXPECT_EQ(serving.get(), "at last");
}

TEST_P(Contract, RefusesToSendWhatIsOverALimit) {
  start();
  EXPECT_THAT(errorOf([&] { trainer->allocate(kMaxMessageBytes + 1); }, Fault::Failure),
              HasSubstr("over the limit"));
  EXPECT_THAT(errorOf([&] { sendText(*trainer, kServer, std::string(4097, 'a'), ""); }),
              HasSubstr("longer than 4096"));
}

TEST_P(Contract, ConnectNamesWhoIsMissing) {
  server = join(kServer, {kOther}, kShort);
  EXPECT_THAT(errorOf([&] { server->connect(); }, Fault::Failure),
              AllOf(HasSubstr("trainer 1"), HasSubstr("did not join")));
}

TEST_P(Contract, AChannelWithNoPeersOpensAndClosesButSendsNothing) {
  trainer = join(kTrainer, {}, kLong);
  trainer->connect();
  EXPECT_THAT(errorOf([&] { sendText(*trainer, kServer, "a", ""); }, Fault::Internal),
              HasSubstr("no link to server 0"));
  trainer->close();
  EXPECT_THAT(errorOf([&] { trainer->receive(kServer, "a"); }, Fault::Internal),
              HasSubstr("after closing"));
}

TEST_P(Contract, ADeferredMessageKeepsItsPlaceAndNeedsNoFollower) {
  start();
  trainer->sendAt(Pace::WithNext, kServer, "a", trainer->allocate(1));
  trainer->send(kServer, "a", trainer->allocate(2));
  trainer->sendAt(Pace::WithNext, kServer, "a", trainer->allocate(3));
  for (const size_t bytes : {1, 2, 3})
    EXPECT_EQ(server->receive(kTrainer, "a").size(), bytes);
}

TEST_P(Contract, KeepsTheOrderOfSmallAndLargeMessages) {
  start();
  const std::array<size_t, 9> sizes{1, 8000, 300, 0, 20'000, 2, size_t{9} << 20, 3, 8193};
  for (const Pace pace : {Pace::WithNext, Pace::Now})
    for (const size_t bytes : sizes)
      trainer->sendAt(pace, kServer, "a", trainer->allocate(bytes));
  for (size_t index = 0; index < 2 * sizes.size(); ++index)
    EXPECT_EQ(server->receive(kTrainer, "a").size(), sizes[index % sizes.size()]);
}

TEST_P(Contract, NextCanPassOverAllButTheAwaitedPeer) {
  start();
  sendText(*other, kServer, "first", "");
  EXPECT_EQ(server->next(kTrainer, Senders::Any, anything).edge, "first");
  sendText(*trainer, kServer, "second", "");
  EXPECT_EQ(server->next(kTrainer, Senders::OnlyAwaited, anything).edge, "second");
}

TEST_P(Contract, OldestNamesOnlyWhatHasArrived) {
  start();
  EXPECT_FALSE(server->oldest(anything));
  for (const char *edge : {"a", "b", "c"})
    sendText(*other, kServer, edge, "");
  server->receive(kOther, "c");
  EXPECT_EQ(server->oldest(anything).value().edge, "a");
  EXPECT_EQ(server->oldest([](Peer, std::string_view edge) { return edge != "a"; }).value().edge,
            "b");
}

TEST_P(Contract, ASteadyExchangeWithOnePeerDoesNotHideAnother) {
  start();
  const std::jthread echo([&] {
    while (receiveText(*trainer, kServer, "ping") == "again")
      sendText(*trainer, kServer, "pong", "");
  });
  for (int round = 0; !server->hasArrived(kOther, "news"); ++round) {
    if (round == 10)
      sendText(*other, kServer, "news", "");
    sendText(*server, kTrainer, "ping", "again");
    server->receive(kTrainer, "pong");
  }
  sendText(*server, kTrainer, "ping", "stop");
  EXPECT_EQ(receiveText(*server, kOther, "news"), "");
}

TEST_P(Contract, AWaitForAnyPeerWakesForEach) {
  start();
  constexpr int kRounds = 300;
  const auto echo = [](Channel &channel) {
    for (int round = 0; round < kRounds; ++round) {
      channel.sendAt(Pace::WithNext, kServer, "ping", channel.allocate(3));
      channel.receive(kServer, "pong");
    }
  };
  const std::jthread first(echo, std::ref(*trainer)), second(echo, std::ref(*other));
  for (int round = 0; round < 2 * kRounds; ++round) {
    const Peer from =
        server->next(kTrainer, Senders::Any, [](Peer, std::string_view) { return true; }).from;
    server->send(from, "pong", server->receive(from, "ping"));
  }
  for (const LinkStatistics &link : server->statistics().links) {
    EXPECT_EQ(link.received.bytes, 3 * kRounds);
    EXPECT_EQ(link.sent.messages, kRounds);
  }
}

INSTANTIATE_TEST_SUITE_P(Channel, Contract,
                         ::testing::Values("InProcess", "Tcp", "SharedMemory", "Mixed", "UcxTcp",
                                           "UcxSharedMemory"),
                         [](const auto &info) { return info.param; });

} // namespace
} // namespace shardc::runtime

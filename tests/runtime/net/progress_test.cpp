#include "runtime/net/in_process.h"
#include "runtime/net/listener.h"
#include "tests/runtime/net/helpers.h"
#include "tests/support/deadlines.h"

#include <future>
#include <thread>

namespace shardc::runtime {
namespace {

using namespace test;

/// Trainer 1 works, the server waits for it, and trainer 0, which has no link to it, for the
/// server.
class Chain {
public:
  Chain(std::string transport, Seconds deadline)
      : transport_(std::move(transport)), deadline_(deadline) {
    if (transport_ != "InProcess")
      for (const Peer peer : {kServer, kTrainer, kOther})
        endpoints_[peer] = listeners_.try_emplace(peer, Endpoint{}).first->second.endpoint();
    hub = join(kServer, {kTrainer, kOther});
    bystander = join(kTrainer, {kServer});
    worker = join(kOther, {kServer});
    for (Channel *channel : {hub.get(), bystander.get(), worker.get()})
      channel->connect();
  }

  void workFor(Seconds length) const {
    const auto end = std::chrono::steady_clock::now() + length;
    for (; std::chrono::steady_clock::now() < end; std::this_thread::sleep_for(kShort / 5))
      worker->noteProgress();
  }

  std::unique_ptr<Channel> hub, bystander, worker;

private:
  std::unique_ptr<Channel> join(Peer self, std::vector<Peer> peers) {
    const ChannelOptions options{.self = self,
                                 .peers = std::move(peers),
                                 .timeout = deadline_,
                                 .startupTimeout = kLong,
                                 .sharesMemory = transport_ == "SharedMemory"};
    return listeners_.empty() ? network_.join(options)
                              : std::move(listeners_.at(self)).open(options, endpoints_);
  }

  std::string transport_;
  Seconds deadline_;
  InProcessNetwork network_;
  std::map<Peer, Listener> listeners_;
  std::map<Peer, Endpoint> endpoints_;
};

/// Whether the work ends with no error.
bool succeeds(std::future<void> &work) try {
  work.get();
  return true;
} catch (const Error &) {
  return false;
}

class LongWork : public ::testing::TestWithParam<std::string> {};

TEST_P(LongWork, HoldsOffTheDeadlinesOfRolesTwoLinksAway) {
  EXPECT_TRUE(holdsWithSomeDeadline(1, [](Seconds deadline) {
    const Chain chain(GetParam(), deadline);
    auto passing = std::async(std::launch::async, [&] {
      sendText(*chain.hub, kTrainer, "saved", receiveText(*chain.hub, kOther, "saved"));
    });
    auto waiting = std::async(std::launch::async, [&] {
      EXPECT_EQ(receiveText(*chain.bystander, kServer, "saved"), "all of it");
    });
    // Past the bystander's deadline, and the time that it would then give the server to report.
    chain.workFor(deadline + Seconds(3));
    sendText(*chain.worker, kServer, "saved", "all of it");
    return succeeds(passing) && succeeds(waiting);
  }));
}

TEST_P(LongWork, ThatStopsAdvancingIsAFailureDespiteHeartbeats) {
  const Chain chain(GetParam(), Seconds(1));
  auto waiting = std::async(std::launch::async, [&] {
    return errorOf([&] { chain.hub->receive(kOther, "saved"); }, Fault::Failure);
  });
  chain.workFor(Seconds(0.5));
  EXPECT_THAT(waiting.get(), HasSubstr("no message 'saved' came from trainer 1"));
}

INSTANTIATE_TEST_SUITE_P(Channel, LongWork, ::testing::Values("InProcess", "Tcp", "SharedMemory"),
                         [](const auto &info) { return info.param; });

TEST(InProcess, APeerThatWaitsForOthersToJoinIsNotLate) {
  EXPECT_TRUE(holdsWithSomeDeadline(1, [](Seconds deadline) {
    InProcessNetwork network;
    const auto join = [&](Peer self, std::vector<Peer> peers) {
      return network.join(
          {.self = self, .peers = std::move(peers), .timeout = deadline, .startupTimeout = kLong});
    };
    const auto server = join(kServer, {kTrainer}), trainer = join(kTrainer, {kServer, kOther});
    auto starting = std::async(std::launch::async, [&] {
      trainer->connect();
      sendText(*trainer, kServer, "start", "go");
    });
    auto waiting = std::async(std::launch::async,
                              [&] { EXPECT_EQ(receiveText(*server, kTrainer, "start"), "go"); });
    std::this_thread::sleep_for(2 * deadline);
    const auto late = join(kOther, {kTrainer});
    starting.get();
    return succeeds(waiting);
  }));
}

TEST(InProcess, NothingFromAnEarlierGenerationArrives) {
  InProcessNetwork network;
  const auto join = [&](Peer self, Peer other, int64_t generation) {
    return network.join({.self = self, .peers = {other}, .generation = generation});
  };
  auto oldServer = join(kServer, kTrainer, 0), oldTrainer = join(kTrainer, kServer, 0);
  const auto server = join(kServer, kTrainer, 1), trainer = join(kTrainer, kServer, 1);
  sendText(*oldTrainer, kServer, "push", "stale");
  oldTrainer.reset();
  sendText(*trainer, kServer, "push", "fresh");
  EXPECT_EQ(receiveText(*server, kTrainer, "push"), "fresh");
  EXPECT_FALSE(server->hasArrived(kTrainer, "push"));
}

} // namespace
} // namespace shardc::runtime

#include "runtime/channel/grpc_channel.h"
#include "runtime/channel/in_process.h"
#include "tests/channel/helpers.h"

#include <future>
#include <thread>

namespace shardc::runtime {
namespace {

using namespace test;

/// Trainer 1 works, the server waits for it, and trainer 0, which has no link to it, for the
/// server.
class LongWork : public ::testing::TestWithParam<std::string> {
protected:
  static constexpr Seconds kDeadline{1};

  LongWork() {
    if (GetParam() != "InProcess")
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
    for (; std::chrono::steady_clock::now() < end; std::this_thread::sleep_for(kDeadline / 50))
      worker->noteProgress();
  }

  std::unique_ptr<Channel> hub, bystander, worker;

private:
  std::unique_ptr<Channel> join(Peer self, std::vector<Peer> peers) {
    const ChannelOptions options{.self = self,
                                 .peers = std::move(peers),
                                 .timeout = kDeadline,
                                 .startupTimeout = kLong,
                                 .sharesMemory = GetParam() == "GrpcWithSharedMemory"};
    return listeners_.empty() ? network_.join(options)
                              : std::move(listeners_.at(self)).open(options, endpoints_);
  }

  InProcessNetwork network_;
  std::map<Peer, GrpcListener> listeners_;
  std::map<Peer, Endpoint> endpoints_;
};

TEST_P(LongWork, HoldsOffTheDeadlinesOfRolesTwoLinksAway) {
  auto passing = std::async(std::launch::async, [&] {
    sendText(*hub, kTrainer, "saved", receiveText(*hub, kOther, "saved"));
  });
  auto waiting =
      std::async(std::launch::async, [&] { return receiveText(*bystander, kServer, "saved"); });
  // Past the bystander's deadline, and the time that it would then give the server to report.
  workFor(kDeadline + Seconds(3));
  sendText(*worker, kServer, "saved", "all of it");
  passing.get();
  EXPECT_EQ(waiting.get(), "all of it");
}

TEST_P(LongWork, ThatStopsAdvancingIsAFailureDespiteHeartbeats) {
  auto waiting = std::async(std::launch::async, [&] {
    return errorOf([&] { hub->receive(kOther, "saved"); }, Fault::Failure);
  });
  workFor(kDeadline / 2);
  EXPECT_THAT(waiting.get(), HasSubstr("no message 'saved' came from trainer 1"));
}

INSTANTIATE_TEST_SUITE_P(Channel, LongWork,
                         ::testing::Values("InProcess", "Grpc", "GrpcWithSharedMemory"),
                         [](const auto &info) { return info.param; });

TEST(InProcess, APeerThatWaitsForOthersToJoinIsNotLate) {
  InProcessNetwork network;
  const auto join = [&](Peer self, std::vector<Peer> peers) {
    return network.join(
        {.self = self, .peers = std::move(peers), .timeout = Seconds(1), .startupTimeout = kLong});
  };
  const auto server = join(kServer, {kTrainer}), trainer = join(kTrainer, {kServer, kOther});
  auto starting = std::async(std::launch::async, [&] {
    trainer->connect();
    sendText(*trainer, kServer, "start", "go");
  });
  auto late = std::async(std::launch::async, [&] {
    std::this_thread::sleep_for(Seconds(2));
    return join(kOther, {kTrainer});
  });
  EXPECT_EQ(receiveText(*server, kTrainer, "start"), "go");
  starting.get();
  late.get();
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

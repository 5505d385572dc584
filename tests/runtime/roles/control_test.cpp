#include "runtime/net/in_process.h"
#include "runtime/roles/control.h"
#include "tests/support/testing.h"

namespace shardc::test {
namespace {

using namespace runtime;

/// Sends never wait, so one thread can play all roles in turn.
class ControlMessages : public testing::Test {
protected:
  static constexpr Peer kSecond = Peer::trainer(1), kFirstServer = Peer::server(0);

  ControlMessages() {
    for (const Peer role : rolesOf(cluster))
      channels[role] = network.join({.self = role, .peers = peersOf(cluster, role)});
  }

  Control at(Peer role) const { return {*channels.at(role), role, cluster}; }

  ir::Cluster cluster{.mode = ir::Mode::Sync, .trainers = 2, .servers = 2};
  InProcessNetwork network;
  std::map<Peer, std::unique_ptr<Channel>> channels;
};

TEST_F(ControlMessages, AnOrderReachesOnlyItsPartyAndTheRepliesComeInRankOrder) {
  at(kChief).broadcast(control::kSaveServer, 7);
  EXPECT_FALSE(channels.at(kSecond)->hasArrived(kChief, control::kSaveServer.edge));
  for (const Peer server : {Peer::server(1), kFirstServer}) {
    EXPECT_EQ(at(server).receive(control::kSaveServer), 7);
    at(server).reply(control::kSaveServer, {.report = server.name()});
  }
  EXPECT_THAT(at(kChief).replies(control::kSaveServer),
              ElementsAre(testing::Field(&control::Snapshotted::report, "server 0"),
                          testing::Field(&control::Snapshotted::report, "server 1")));
}

TEST_F(ControlMessages, ANoticeOfAllRolesComesFromServersAndTrainers) {
  for (const Peer role : peersOf(cluster, kChief))
    at(role).notify(control::kTrace, role.name());
  EXPECT_THAT(at(kChief).gather(control::kTrace), ElementsAre("server 0", "server 1", "trainer 1"));
}

TEST_F(ControlMessages, ARoleThatTheTableDoesNotNameCanNeitherSendNorWait) {
  const std::array<std::function<void()>, 6> misuses{
      [&] { at(kSecond).broadcast(control::kHalt, 1); },
      [&] { at(kChief).send(control::kHalt, kSecond, 1); },
      [&] { at(kSecond).receive(control::kHalt); },
      [&] { at(kFirstServer).notify(control::kLoss); },
      [&] { at(kChief).notify(control::kInterrupt, 2); },
      [&] { at(kChief).receive(control::kReady, kSecond); }};
  for (const std::function<void()> &misuse : misuses)
    EXPECT_THAT(errorOf(misuse, Fault::Internal), HasSubstr("cannot travel that way"));
}

TEST_F(ControlMessages, AMessageThatIsCutShortIsAnError) {
  at(kChief).sendBytes({control::kStop.edge, control::kStop.party}, kFirstServer, "abc");
  EXPECT_THAT(errorOf([&] { at(kFirstServer).receive(control::kStop); }, Fault::Failure),
              HasSubstr("cut short"));
}

} // namespace
} // namespace shardc::test

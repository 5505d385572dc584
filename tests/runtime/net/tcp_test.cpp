#include "runtime/net/handshake.h"
#include "runtime/net/listener.h"
#include "runtime/net/wire.h"
#include "tests/runtime/net/helpers.h"
#include "tests/runtime/net/raw_call.h"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <list>
#include <thread>

namespace shardc::runtime {
namespace {

using namespace test;

/// Listens on a free loopback port, and accepts nobody.
class PlainListener {
public:
  PlainListener() : socket_(::socket(AF_INET, SOCK_STREAM, 0)) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    EXPECT_EQ(::bind(socket_, reinterpret_cast<sockaddr *>(&address), size), 0);
    EXPECT_EQ(::listen(socket_, 8), 0);
    ::getsockname(socket_, reinterpret_cast<sockaddr *>(&address), &size);
    endpoint.port = ntohs(address.sin_port);
  }
  ~PlainListener() { ::close(socket_); }

  Endpoint endpoint;

private:
  int socket_;
};

ChannelOptions optionsOf(Peer self, const std::string &jobId = "job", Seconds timeout = kLong) {
  return {.self = self,
          .peers = {self == kServer ? kTrainer : kServer},
          .jobId = jobId,
          .timeout = timeout,
          .sharesMemory = false};
}

class Tcp : public ::testing::Test {
protected:
  void startServer(const Endpoint &wanted = {}) {
    Listener listener(wanted);
    address = listener.endpoint();
    server = std::move(listener).open(optionsOf(kServer), {{kTrainer, {}}});
  }

  std::unique_ptr<Channel> dial(ChannelOptions options = optionsOf(kTrainer)) const {
    return Listener({}).open(std::move(options), {{kServer, address}});
  }

  void expectWorks(Channel &trainer) const {
    connectPatiently(trainer);
    server->connect();
    sendText(trainer, kServer, "a", "hello");
    EXPECT_EQ(receiveText(*server, kTrainer, "a"), "hello");
    server->close();
  }

  Endpoint address;
  std::unique_ptr<Channel> server;
};

// Other tests bind free ports of 127.0.0.1 meanwhile, and could take one that is let go here.
Endpoint ownAddress() {
  const int pid = ::getpid();
  return {.address = fmt::format("127.{}.{}.{}", 1 + (pid >> 16), (pid >> 8) & 255, pid & 255)};
}

TEST_F(Tcp, ATakenPortIsNamed) {
  const PlainListener stranger;
  const Listener anotherJob({});
  for (const Endpoint &taken : {stranger.endpoint, anotherJob.endpoint()})
    EXPECT_THAT(errorOf([&] { startServer(taken); }, Fault::Failure),
                AllOf(HasSubstr(taken.text()), HasSubstr("in use")));
}

TEST_F(Tcp, APortCanBeUsedAgainAtOnce) {
  address = ownAddress();
  for (int run = 0; run < 3; ++run) {
    startServer(address);
    expectWorks(*dial());
  }
}

TEST_F(Tcp, TheDiallerMayStartFirst) {
  address = Listener(ownAddress()).endpoint();
  const auto trainer = dial(optionsOf(kTrainer, "job", kShort));
  EXPECT_THAT(errorOf([&] { trainer->connect(); }, Fault::Failure),
              HasSubstr("server 0 at " + address.text()));
  startServer(address);
  expectWorks(*trainer);
}

TEST_F(Tcp, TurnsAnotherJobAway) {
  startServer();
  EXPECT_THAT(errorOf([&] { dial(optionsOf(kTrainer, "other"))->connect(); }, Fault::Failure),
              AllOf(HasSubstr(address.text()), HasSubstr("belongs to another job")));
  expectWorks(*dial());
}

TEST_F(Tcp, TurnsASecondCopyOfAPeerAway) {
  startServer();
  const auto trainer = dial();
  trainer->connect();
  EXPECT_THAT(errorOf([&] { dial()->connect(); }, Fault::Peer),
              HasSubstr("has met trainer 0 already"));
  expectWorks(*trainer);
}

TEST_F(Tcp, StrangersDoNotHurtTheJob) {
  startServer();
  const RawCall silent(address);
  RawCall garbled(address), oversized(address);
  garbled.write("this is no frame of ours");
  EXPECT_THAT(garbled.readFrame(), HasSubstr("not one of ours"));
  oversized.write(std::string(5 << 20, '\0'));
  EXPECT_LT(oversized.readToEnd().size(), 100);
  expectWorks(*dial());
}

TEST_F(Tcp, AStrangerIsToldThatItsMessageIsOversized) {
  startServer();
  RawCall stranger(address);
  stranger.write(rawFrame(FrameKind::Message, "a", uint64_t{1} << 40));
  EXPECT_THAT(stranger.readFrame(), HasSubstr("over the limit"));
  expectWorks(*dial());
}

TEST_F(Tcp, SilentStrangersMakeRoomForAPeer) {
  startServer();
  RawCall first(address);
  first.write("this is no frame of ours");
  EXPECT_NE(first.readFrame(), "");
  std::list<RawCall> crowd;
  for (int i = 0; i < 65; ++i)
    crowd.emplace_back(address);
  EXPECT_EQ(first.readFrame(), "");
  expectWorks(*dial());
}

TEST_F(Tcp, AWrongTokenIsNamedAtBothEndsAndTheServerStaysUp) {
  const Security right{.token = "right"};
  Listener listener({}, right);
  address = listener.endpoint();
  server = std::move(listener).open(optionsOf(kServer, "job", kShort), {{kTrainer, {}}});
  const auto dialWith = [&](const Security &security) {
    return Listener({}, security).open(optionsOf(kTrainer), {{kServer, address}});
  };
  EXPECT_THAT(errorOf([&] { dialWith({.token = "wrong"})->connect(); }, Fault::Failure),
              HasSubstr("turned trainer 0 away: the token is wrong"));
  EXPECT_THAT(errorOf([&] { server->connect(); }, Fault::Failure),
              AllOf(HasSubstr("turned away trainer 0 from 127.0.0.1:"), HasSubstr("token")));
  const auto trainer = dialWith(right);
  trainer->connect();
  sendText(*server, kTrainer, "a", "hello");
  EXPECT_EQ(receiveText(*trainer, kServer, "a"), "hello");
}

TEST_F(Tcp, ListeningBeyondLoopbackNeedsAToken) {
  for (const char *text : {"0.0.0.0:0", "[::]:0", "192.0.2.1:0"})
    EXPECT_THAT(errorOf([&] { startServer(parseEndpoint(text)); }),
                AllOf(HasSubstr("SHARDC_TOKEN"), HasSubstr("--no-token")));
}

TEST_F(Tcp, AHostMayBeNamed) {
  startServer({.address = "localhost"});
  EXPECT_EQ(address.address, "localhost");
  EXPECT_EQ(server->host(), "127.0.0.1");
  expectWorks(*dial());
}

TEST_F(Tcp, GenerationsNeverMix) {
  const auto inGeneration = [](Peer self, int64_t generation) {
    ChannelOptions options = optionsOf(self);
    options.generation = generation;
    options.startupTimeout = self == kTrainer && generation == 1 ? kShort : kLong;
    return options;
  };
  startServer(ownAddress());
  const auto early = dial(inGeneration(kTrainer, 1));
  std::string error;
  for (int i = 0; i * kShort < kLong && error.find("generation") == std::string::npos; ++i)
    error = errorOf([&] { early->connect(); }, Fault::Failure);
  EXPECT_THAT(error, HasSubstr("still in generation 0"));
  EXPECT_THAT(errorOf([&] { server->connect(); }, Fault::Peer), HasSubstr("generation 0 is stale"));

  server.reset();
  server = Listener(address).open(inGeneration(kServer, 1), {{kTrainer, {}}});
  const auto stale = dial(inGeneration(kTrainer, 0));
  sendText(*stale, kServer, "a", "stale");
  EXPECT_THAT(errorOf([&] { stale->connect(); }, Fault::Peer), HasSubstr("stale"));
  expectWorks(*early);
}

/// Links by hand, and then says only what the test writes.
void linkAsTrainer(RawCall &call) {
  const ChannelOptions options = optionsOf(kTrainer);
  Caller caller(options, kServer);
  call.write(rawFrame(FrameKind::Hello, caller.hello().label));
  call.write(
      rawFrame(FrameKind::Proof, caller.prove({.label = call.readFrame().substr(16)}).label));
  call.write(rawFrame(FrameKind::Offer, ""));
  call.write(rawFrame(FrameKind::OfferReply, ""));
}

TEST_F(Tcp, APeerWithNoHeartbeatFailsAWaitThatProgressKeepsOpen) {
  Listener listener({});
  RawCall peer(listener.endpoint());
  server = std::move(listener).open(optionsOf(kServer, "job", Seconds(2)), {{kTrainer, {}}});
  linkAsTrainer(peer);
  connectPatiently(*server);
  const auto worksOn = [&](Seconds slice) {
    server->noteProgress();
    std::this_thread::sleep_for(slice);
    return false;
  };
  EXPECT_THAT(errorOf([&] { server->supervise("a save", worksOn); }, Fault::Failure),
              HasSubstr("trainer 0 has stopped answering: no heartbeat"));
  EXPECT_THAT(errorOf([&] { server->close(); }, Fault::Failure), HasSubstr("did not take"));
}

TEST_F(Tcp, ALinkThatIsCutInAMessageIsAnError) {
  startServer();
  std::optional<RawCall> peer(address);
  linkAsTrainer(*peer);
  server->connect();
  peer->write(rawFrame(FrameKind::Message, "a", 10) + "half");
  peer.reset();
  EXPECT_THAT(errorOf([&] { server->receive(kTrainer, "a"); }, Fault::Peer),
              HasSubstr("trainer 0 vanished"));
}

TEST_F(Tcp, AMalformedFrameFromAPeerIsAnError) {
  startServer();
  RawCall peer(address);
  linkAsTrainer(peer);
  server->connect();
  peer.write("this is no frame of ours");
  EXPECT_THAT(errorOf([&] { server->receive(kTrainer, "a"); }, Fault::Failure),
              AllOf(HasSubstr("trainer 0"), HasSubstr("not one of ours")));
}

} // namespace
} // namespace shardc::runtime

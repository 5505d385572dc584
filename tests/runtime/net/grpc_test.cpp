#include "runtime/net/grpc_channel.h"
#include "runtime/net/handshake.h"
#include "runtime/net/wire.h"
#include "tests/runtime/net/helpers.h"

#include <arpa/inet.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstdlib>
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

  bool wasCalled() const {
    pollfd watched{.fd = socket_, .events = POLLIN};
    return ::poll(&watched, 1, 0) > 0;
  }

  Endpoint endpoint;

private:
  int socket_;
};

/// A gRPC call that writes whatever it is given.
class RawCall {
public:
  explicit RawCall(const Endpoint &endpoint) {
    grpc::ChannelArguments arguments;
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    grpc::GenericStub stub(grpc::CreateCustomChannel(
        "ipv4:" + endpoint.text(), grpc::InsecureChannelCredentials(), arguments));
    call_ = stub.PrepareCall(&context_, "/shardc.Channel/Link", &queue_);
    call_->StartCall(this);
    EXPECT_TRUE(finishStep());
  }

  void write(const std::string &bytes) {
    const grpc::Slice slice(bytes);
    call_->Write(grpc::ByteBuffer(&slice, 1), this);
    finishStep();
  }

  std::string read() {
    grpc::ByteBuffer buffer;
    grpc::Slice slice;
    call_->Read(&buffer, this);
    if (!finishStep() || !buffer.DumpToSingleSlice(&slice).ok())
      return "";
    return {slice.begin(), slice.end()};
  }

private:
  bool finishStep() {
    void *tag = nullptr;
    bool succeeded = false;
    return queue_.Next(&tag, &succeeded) && succeeded;
  }

  grpc::CompletionQueue queue_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> call_;
};

ChannelOptions optionsOf(Peer self, const std::string &jobId = "job", Seconds timeout = kLong) {
  return {.self = self,
          .peers = {self == kServer ? kTrainer : kServer},
          .jobId = jobId,
          .timeout = timeout,
          .sharesMemory = false};
}

class Grpc : public ::testing::Test {
protected:
  void startServer(const Endpoint &wanted = {}) {
    GrpcListener listener(wanted);
    address = listener.endpoint();
    server = std::move(listener).open(optionsOf(kServer), {{kTrainer, {}}});
  }

  std::unique_ptr<Channel> dial(ChannelOptions options = optionsOf(kTrainer)) const {
    return GrpcListener({}).open(std::move(options), {{kServer, address}});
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

TEST_F(Grpc, ATakenPortIsNamed) {
  const PlainListener stranger;
  const GrpcListener anotherJob({});
  for (const Endpoint &taken : {stranger.endpoint, anotherJob.endpoint()})
    EXPECT_THAT(errorOf([&] { startServer(taken); }, Fault::Failure),
                AllOf(HasSubstr(taken.text()), HasSubstr("in use")));
}

TEST_F(Grpc, APortCanBeUsedAgainAtOnce) {
  address = ownAddress();
  for (int run = 0; run < 3; ++run) {
    startServer(address);
    expectWorks(*dial());
  }
}

TEST_F(Grpc, TheDiallerMayStartFirst) {
  address = GrpcListener(ownAddress()).endpoint();
  const auto trainer = dial(optionsOf(kTrainer, "job", kShort));
  EXPECT_THAT(errorOf([&] { trainer->connect(); }, Fault::Failure),
              HasSubstr("server 0 at " + address.text()));
  startServer(address);
  expectWorks(*trainer);
}

TEST_F(Grpc, IgnoresProxyVariables) {
  const PlainListener proxy;
  const auto names = {"http_proxy",  "https_proxy", "all_proxy", "HTTP_PROXY",
                      "HTTPS_PROXY", "ALL_PROXY",   "grpc_proxy"};
  for (const char *name : names)
    ::setenv(name, ("http://" + proxy.endpoint.text()).c_str(), 1);
  for (const char *name : {"no_proxy", "no_grpc_proxy"})
    ::unsetenv(name);
  startServer();
  expectWorks(*dial());
  EXPECT_FALSE(proxy.wasCalled());
}

TEST_F(Grpc, TurnsAnotherJobAway) {
  startServer();
  EXPECT_THAT(errorOf([&] { dial(optionsOf(kTrainer, "other"))->connect(); }, Fault::Failure),
              AllOf(HasSubstr(address.text()), HasSubstr("belongs to another job")));
  expectWorks(*dial());
}

TEST_F(Grpc, TurnsASecondCopyOfAPeerAway) {
  startServer();
  const auto trainer = dial();
  trainer->connect();
  EXPECT_THAT(errorOf([&] { dial()->connect(); }, Fault::Peer),
              HasSubstr("has met trainer 0 already"));
  expectWorks(*trainer);
}

TEST_F(Grpc, StrangersDoNotHurtTheJob) {
  startServer();
  const RawCall silent(address);
  RawCall garbled(address), oversized(address);
  garbled.write("this is no frame of ours");
  EXPECT_THAT(garbled.read(), HasSubstr("not one of ours"));
  oversized.write(std::string(5 << 20, '\0'));
  EXPECT_EQ(oversized.read(), "");
  expectWorks(*dial());
}

TEST_F(Grpc, AStrangerIsToldThatItsMessageIsOversized) {
  startServer();
  RawCall stranger(address);
  stranger.write(rawFrame(FrameKind::Message, "a", uint64_t{1} << 40));
  EXPECT_THAT(stranger.read(), HasSubstr("over the limit"));
  expectWorks(*dial());
}

TEST_F(Grpc, SilentStrangersMakeRoomForAPeer) {
  startServer();
  RawCall first(address);
  first.write("this is no frame of ours");
  EXPECT_NE(first.read(), "");
  std::list<RawCall> crowd;
  for (int i = 0; i < 65; ++i)
    crowd.emplace_back(address);
  EXPECT_EQ(first.read(), "");
  expectWorks(*dial());
}

TEST_F(Grpc, AWrongTokenIsNamedAtBothEndsAndTheServerStaysUp) {
  const Security right{.token = "right"};
  GrpcListener listener({}, right);
  address = listener.endpoint();
  server = std::move(listener).open(optionsOf(kServer, "job", kShort), {{kTrainer, {}}});
  const auto dialWith = [&](const Security &security) {
    return GrpcListener({}, security).open(optionsOf(kTrainer), {{kServer, address}});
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

TEST_F(Grpc, ListeningBeyondLoopbackNeedsAToken) {
  for (const char *text : {"0.0.0.0:0", "[::]:0", "192.0.2.1:0"})
    EXPECT_THAT(errorOf([&] { startServer(parseEndpoint(text)); }),
                AllOf(HasSubstr("SHARDC_TOKEN"), HasSubstr("--no-token")));
}

TEST_F(Grpc, AHostMayBeNamed) {
  startServer({.address = "localhost"});
  EXPECT_EQ(address.address, "localhost");
  EXPECT_EQ(server->host(), "127.0.0.1");
  expectWorks(*dial());
}

TEST_F(Grpc, GenerationsNeverMix) {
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
  server = GrpcListener(address).open(inGeneration(kServer, 1), {{kTrainer, {}}});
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
  call.write(rawFrame(FrameKind::Proof, caller.prove({.label = call.read().substr(16)}).label));
  call.write(rawFrame(FrameKind::Offer, ""));
  call.write(rawFrame(FrameKind::OfferReply, ""));
}

TEST_F(Grpc, APeerWithNoHeartbeatFailsAWaitThatProgressKeepsOpen) {
  GrpcListener listener({});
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

TEST_F(Grpc, AMalformedFrameFromAPeerIsAnError) {
  startServer();
  RawCall peer(address);
  linkAsTrainer(peer);
  server->connect();
  peer.write("short");
  EXPECT_THAT(errorOf([&] { server->receive(kTrainer, "a"); }, Fault::Failure),
              AllOf(HasSubstr("trainer 0"), HasSubstr("cut short")));
}

} // namespace
} // namespace shardc::runtime

#include "runtime/net/blame.h"
#include "runtime/net/endpoint.h"
#include "runtime/net/wire.h"
#include "tests/runtime/net/helpers.h"

namespace shardc::runtime {
namespace {

using namespace test;

TEST(Endpoint, ReadsLoopbackAddresses) {
  EXPECT_EQ(parseEndpoint("127.4.5.6:65535").text(), "127.4.5.6:65535");
  EXPECT_EQ(parseEndpoint("localhost:0").text(), "127.0.0.1:0");
  EXPECT_EQ(parseEndpoint("[0:0::1]:80").text(), "[::1]:80");
}

TEST(Endpoint, RefusesMalformedText) {
  for (const char *text : {"", "7000", "localhost", "localhost:", ":7000", "localhost:65536",
                           "localhost:-1", "localhost:7x", "::1:7000", "[x]:1", "127.0.0.256:1"})
    EXPECT_THAT(errorOf([&] { parseEndpoint(text); }), HasSubstr("is not an endpoint")) << text;
}

TEST(Endpoint, ReadsOtherAddressesAndNames) {
  for (const char *text :
       {"0.0.0.0:1", "192.0.2.1:1", "[::]:1", "[2001:db8::1]:1", "127.0.0.1.invalid:1", "n-1:1"}) {
    EXPECT_EQ(parseEndpoint(text).text(), text);
    EXPECT_FALSE(parseEndpoint(text).isLoopback()) << text;
  }
  EXPECT_TRUE(resolve({.address = "localhost"}, Seconds(0)).isLoopback());
  EXPECT_THAT(errorOf([] { parseEndpoint(std::string(254, 'a') + ":1"); }),
              HasSubstr("neither an address nor a name"));
}

TEST(PayloadPool, ReusesABufferForASimilarSize) {
  const auto pool = std::make_shared<PayloadPool>();
  Payload payload = pool->allocate(100'000);
  const std::byte *first = payload.data();
  EXPECT_NE(pool->allocate(100'000).data(), first);
  payload = {};
  EXPECT_EQ(pool->allocate(110'000).data(), first);
}

TEST(PayloadPool, RefusesASizeThatWraps) {
  const auto pool = std::make_shared<PayloadPool>();
  EXPECT_THAT(errorOf([&] { pool->allocate(SIZE_MAX); }, Fault::Failure),
              HasSubstr("cannot allocate"));
}

TEST(Blame, PrefersASilentPeerToOneThatWaits) {
  const Stall stall{.awaited = kServer,
                    .timeout = Seconds(30),
                    .answers = {{"server 0", "trainer 1"}, {"trainer 1", std::nullopt}}};
  EXPECT_FALSE(stall.isSecondHand());
  EXPECT_THAT(stall.blame().cause(), ::testing::StartsWith("trainer 1 has stopped answering"));
}

TEST(Blame, FollowsWaitsAndSurvivesACycle) {
  const Stall stall{.awaited = kServer,
                    .edge = "pull",
                    .timeout = Seconds(30),
                    .answers = {{"server 0", "server 1"}, {"server 1", "server 0"}}};
  EXPECT_TRUE(stall.isSecondHand());
  EXPECT_EQ(stall.blame().cause(),
            "no message 'pull' came from server 0 in 30 s; it is waiting for server 1");
}

class Wire : public ::testing::Test {
protected:
  /// The chunks of a message that needs two.
  std::vector<std::string> longMessage() {
    splitter.push({.label = "edge", .payload = pool->allocate(kChunkBytes + 10)});
    std::vector<std::string> chunks;
    while (const auto chunk = splitter.next())
      chunks.push_back(chunk->head + std::string(chunk->body));
    return chunks;
  }

  std::string refusal(const std::vector<std::string> &chunks) {
    ChunkAssembler assembler;
    assembler.acceptMessages(pool);
    return errorOf(
        [&] {
          for (const std::string_view chunk : chunks)
            assembler.add(chunk);
        },
        Fault::Failure);
  }

  std::shared_ptr<PayloadPool> pool = std::make_shared<PayloadPool>();
  ChunkSplitter splitter;
};

TEST_F(Wire, AProbeOvertakesALongMessageButAGoodbyeDoesNot) {
  ChunkAssembler assembler;
  assembler.acceptMessages(pool);
  std::vector<FrameKind> arrived;
  splitter.push({.label = "edge", .payload = pool->allocate(3 * kChunkBytes)});
  splitter.push({.kind = FrameKind::Goodbye});
  for (int sent = 0; const auto chunk = splitter.next(); ++sent) {
    if (sent == 0)
      splitter.push({.kind = FrameKind::Probe});
    const std::string_view head = chunk->head;
    if (const auto frame = assembler.add({head.substr(0, 5), "", head.substr(5), chunk->body}))
      arrived.push_back(frame->kind);
  }
  EXPECT_THAT(arrived, ElementsAre(FrameKind::Probe, FrameKind::Message, FrameKind::Goodbye));
}

TEST_F(Wire, RefusesMalformedChunks) {
  const std::vector<std::string> chunks = longMessage();
  ASSERT_EQ(chunks.size(), 2U);
  EXPECT_THAT(refusal({chunks[0].substr(0, 18)}), HasSubstr("cut short"));
  EXPECT_THAT(refusal({std::string(16, 'x')}), HasSubstr("not one of ours"));
  EXPECT_THAT(refusal({std::string(17, '\0')}), HasSubstr("has a payload"));
  EXPECT_THAT(refusal({chunks[0], chunks[0]}), HasSubstr("out of turn"));
  EXPECT_THAT(refusal({chunks[0], chunks[1] + "x"}), HasSubstr("longer"));
  EXPECT_THAT(refusal({chunks[1]}), HasSubstr("longer"));
}

TEST_F(Wire, RefusesAMessageBeforeTheHandshake) {
  const std::string chunk = longMessage().front();
  EXPECT_THAT(errorOf([&] { ChunkAssembler().add(std::string_view(chunk)); }, Fault::Failure),
              HasSubstr("out of turn"));
}

TEST_F(Wire, RefusesSizesOverTheLimitsBeforeAllocating) {
  EXPECT_THAT(refusal({rawFrame(FrameKind::Message, "a", kMaxMessageBytes + 1)}),
              HasSubstr("over the limit of 64"));
  EXPECT_THAT(refusal({rawFrame(FrameKind::Message, std::string(kMaxLabelBytes + 1, 'a'))}),
              HasSubstr("a label of 4097 bytes"));
  EXPECT_THAT(refusal({rawFrame(FrameKind::Proof, std::string(kMaxProofBytes + 1, 'a'))}),
              HasSubstr("a label of 1048577 bytes"));
  EXPECT_THAT(refusal({longMessage().front() + "x"}), HasSubstr("a chunk of 1048577 bytes"));
}

TEST_F(Wire, HeartbeatsDoNotPileUp) {
  for (int beat = 0; beat < 3; ++beat)
    splitter.push({.kind = FrameKind::Heartbeat});
  EXPECT_TRUE(splitter.next());
  EXPECT_FALSE(splitter.next());
}

} // namespace
} // namespace shardc::runtime

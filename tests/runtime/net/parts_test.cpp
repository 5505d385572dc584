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
  std::string allChunks() {
    std::string bytes;
    while (const auto chunk = splitter.next())
      bytes += chunk->head + std::string(chunk->body);
    return bytes;
  }

  /// Reads at most `step` bytes at a time.
  std::vector<Frame> framesOf(std::string_view bytes, size_t step = SIZE_MAX,
                              bool isLinked = true) {
    FrameReader reader;
    if (isLinked)
      reader.acceptMessages(pool);
    std::vector<Frame> frames;
    while (!bytes.empty()) {
      const size_t count = bytes.copy(reader.room().data(), std::min(reader.room().size(), step));
      bytes.remove_prefix(count);
      reader.took(count);
      while (std::optional<Frame> frame = reader.next())
        frames.push_back(std::move(*frame));
    }
    return frames;
  }

  std::string refusal(const std::string &bytes, bool isLinked = true) {
    return errorOf([&] { framesOf(bytes, SIZE_MAX, isLinked); }, Fault::Failure);
  }

  std::shared_ptr<PayloadPool> pool = std::make_shared<PayloadPool>();
  ChunkSplitter splitter;
};

TEST_F(Wire, AProbeOvertakesALongMessageButAGoodbyeDoesNot) {
  splitter.push({.label = "edge", .payload = pool->allocate(3 * kChunkBytes)});
  splitter.push({.kind = FrameKind::Goodbye});
  const Chunk first = splitter.next().value();
  splitter.push({.kind = FrameKind::Probe});
  std::vector<FrameKind> arrived;
  for (const Frame &frame : framesOf(first.head + std::string(first.body) + allChunks()))
    arrived.push_back(frame.kind);
  EXPECT_THAT(arrived, ElementsAre(FrameKind::Probe, FrameKind::Message, FrameKind::Goodbye));
}

TEST_F(Wire, MessagesArriveWholeHoweverTheBytesAreCut) {
  std::vector<std::string> texts;
  for (const size_t size : {size_t{0}, size_t{1}, size_t{20'000}, kChunkBytes, kChunkBytes + 1}) {
    std::string &text = texts.emplace_back(size, '\0');
    std::ranges::generate(text, [count = 0]() mutable { return static_cast<char>(++count % 251); });
    Payload payload = pool->allocate(size);
    text.copy(reinterpret_cast<char *>(payload.data()), size);
    splitter.push({.label = std::to_string(size), .payload = std::move(payload)});
  }
  const std::string bytes = allChunks();
  for (const size_t step : {size_t{7}, size_t{16'384}, size_t{30'001}, SIZE_MAX}) {
    const std::vector<Frame> frames = framesOf(bytes, step);
    ASSERT_EQ(frames.size(), texts.size());
    for (size_t index = 0; index < texts.size(); ++index) {
      EXPECT_EQ(frames[index].label, std::to_string(texts[index].size()));
      EXPECT_TRUE(frames[index].payload.text() == texts[index]) << step;
    }
  }
}

TEST_F(Wire, RefusesMalformedChunks) {
  const std::string first =
      rawFrame(FrameKind::Message, "a", kChunkBytes + 1) + std::string(kChunkBytes, 'x');
  EXPECT_THAT(refusal(std::string(16, 'x')), HasSubstr("not one of ours"));
  EXPECT_THAT(refusal(rawFrame(FrameKind::Hello, "", 1)), HasSubstr("has a payload"));
  EXPECT_THAT(refusal(first + first), HasSubstr("out of turn"));
  EXPECT_THAT(refusal(rawFrame(FrameKind::More, "")), HasSubstr("longer"));
}

TEST_F(Wire, RefusesAMessageBeforeTheHandshake) {
  EXPECT_THAT(refusal(rawFrame(FrameKind::Message, "a", 1), /*isLinked=*/false),
              HasSubstr("out of turn"));
}

TEST_F(Wire, RefusesSizesOverTheLimitsBeforeAllocating) {
  EXPECT_THAT(refusal(rawFrame(FrameKind::Message, "a", kMaxMessageBytes + 1)),
              HasSubstr("over the limit of 64"));
  EXPECT_THAT(refusal(rawFrame(FrameKind::Message, std::string(kMaxLabelBytes + 1, 'a'))),
              HasSubstr("a label of 4097 bytes"));
  EXPECT_THAT(refusal(rawFrame(FrameKind::Proof, std::string(kMaxProofBytes + 1, 'a'))),
              HasSubstr("a label of 1048577 bytes"));
}

TEST_F(Wire, HeartbeatsDoNotPileUp) {
  for (int beat = 0; beat < 3; ++beat)
    splitter.push({.kind = FrameKind::Heartbeat});
  EXPECT_TRUE(splitter.next());
  EXPECT_FALSE(splitter.next());
}

} // namespace
} // namespace shardc::runtime

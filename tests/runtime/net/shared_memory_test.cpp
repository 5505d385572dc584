#include "runtime/net/listener.h"
#include "runtime/net/mailbox.h"
#include "runtime/net/shared_memory.h"
#include "runtime/net/shared_memory_transport.h"
#include "tests/runtime/net/helpers.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <set>

namespace shardc::runtime {
namespace {

using namespace test;

class Neighbours : public ::testing::Test {
protected:
  void start(bool serverShares, bool trainerShares) {
    const auto optionsFor = [](Peer self, Peer peer, bool shares) {
      return ChannelOptions{
          .self = self, .peers = {peer}, .timeout = kLong, .sharesMemory = shares};
    };
    Listener listener({});
    trainer = Listener({}).open(optionsFor(kTrainer, kServer, trainerShares),
                                {{kServer, listener.endpoint()}});
    server =
        std::move(listener).open(optionsFor(kServer, kTrainer, serverShares), {{kTrainer, {}}});
    trainer->connect();
    server->connect();
  }

  /// Whether a write after the message has arrived shows in it.
  static bool isReadInPlace(Channel &sender, Peer from, Channel &receiver, Peer to) {
    const Payload sent = sender.allocate(1);
    *sent.data() = std::byte{'a'};
    sender.send(to, "edge", sent.share());
    const Payload received = receiver.receive(from, "edge");
    EXPECT_EQ(received.text(), "a");
    // Once a later message has come, no thread is still sending this one.
    sendText(sender, to, "later", "");
    receiver.receive(from, "later");
    *sent.data() = std::byte{'b'};
    return received.text() == "b";
  }

  void expectInPlace(bool expected) const {
    EXPECT_EQ(isReadInPlace(*trainer, kTrainer, *server, kServer), expected);
    EXPECT_EQ(isReadInPlace(*server, kServer, *trainer, kTrainer), expected);
  }

  std::unique_ptr<Channel> server, trainer;
};

TEST_F(Neighbours, ReadInPlaceOnlyIfBothAgree) {
  for (const bool serverShares : {false, true})
    for (const bool trainerShares : {false, true}) {
      start(serverShares, trainerShares);
      expectInPlace(serverShares && trainerShares);
    }
}

TEST_F(Neighbours, ReuseOneBufferWhileEachMessageIsDropped) {
  start(true, true);
  std::set<const std::byte *> buffers;
  for (size_t i = 0; i < 1000; ++i) {
    trainer->send(kServer, "push", trainer->allocate(100'000 + i));
    buffers.insert(server->receive(kTrainer, "push").data());
  }
  EXPECT_EQ(buffers.size(), 1U);
  expectInPlace(true);
}

TEST(SharedFile, IsNotMadeUnderALimitOnTheAddressSpace) {
  rlimit usual{};
  ASSERT_EQ(::getrlimit(RLIMIT_AS, &usual), 0);
  const rlimit generous{.rlim_cur = usual.rlim_max - 1, .rlim_max = usual.rlim_max};
  ASSERT_EQ(::setrlimit(RLIMIT_AS, &generous), 0);
  const auto file = SharedFile::create(4096);
  ::setrlimit(RLIMIT_AS, &usual);
  EXPECT_EQ(file, nullptr);
}

TEST_F(Neighbours, UseTheStreamUnderALimitOnFileSizes) {
  rlimit usual{};
  ASSERT_EQ(::getrlimit(RLIMIT_FSIZE, &usual), 0);
  const rlimit tight{.rlim_cur = kSharedHeapBytes, .rlim_max = usual.rlim_max};
  ASSERT_EQ(::setrlimit(RLIMIT_FSIZE, &tight), 0);
  start(true, true);
  ::setrlimit(RLIMIT_FSIZE, &usual);
  expectInPlace(false);
}

TEST(SharedFile, OpensOnlyTheFileThatItsAddressNames) {
  auto file = SharedFile::create(4096);
  const std::string address = file->address();
  file->data()[4095] = std::byte{7};
  const auto opened = SharedFile::open(address);
  ASSERT_TRUE(opened);
  EXPECT_EQ(opened->size(), 4096U);

  // From another host, the numbers may be those of any file here.
  const std::string name = address.substr(address.rfind(' '));
  for (const std::string &wrong : {address + "0", fmt::format("{} 1{}", ::getpid(), name),
                                   "self 1" + name, std::string("1"), std::string()})
    EXPECT_FALSE(SharedFile::open(wrong)) << wrong;
  file.reset();
  EXPECT_FALSE(SharedFile::open(address));
  EXPECT_EQ(opened->data()[4095], std::byte{7});
}

TEST(SharedHeap, DeclinesWhatIsOverItsLimits) {
  const auto heap = std::make_shared<SharedHeap>(SharedFile::create(kSharedHeapBytes));
  EXPECT_FALSE(heap->allocate((64 << 20) + 1));
  const auto countUntilFull = [&](size_t bytes) {
    std::vector<Payload> held;
    while (std::optional<Payload> payload = heap->allocate(bytes))
      held.push_back(std::move(*payload));
    return held.size();
  };
  EXPECT_EQ(countUntilFull(10), 1024U);
  // The buffers' heads leave no room for an eighth.
  EXPECT_EQ(countUntilFull(64 << 20), 7U);
  EXPECT_EQ(countUntilFull(64 << 20), 7U);
}

TEST(SharedHeap, RefusesToBorrowWhatIsNoBuffer) {
  const auto heap = std::make_shared<SharedHeap>(SharedFile::create(kSharedHeapBytes));
  const std::vector<std::pair<size_t, size_t>> places{
      {0, 1}, {65, 1}, {kSharedHeapBytes, 1}, {kSharedHeapBytes - 64, 65}, {64, SIZE_MAX}};
  for (const auto &place : places)
    EXPECT_THAT(errorOf([&] { heap->borrow(place.first, place.second); }, Fault::Failure),
                HasSubstr("outside its shared memory"));
}

/// A stream that never carries anything.
struct NoStream final : Transport {
  void send(Peer, std::string_view, Payload, Pace) override {}
  void post(Peer, Frame) override {}
};

TEST(SharedMemoryLink, AMalformedQueueIsAnErrorThatNamesThePeer) {
  const auto ours = SharedMemory::create({.self = kServer, .peers = {kTrainer}});
  const auto theirs = SharedMemory::create({.self = kTrainer, .peers = {kServer}});
  const std::string offer = theirs->offerTo(kServer), address = offer.substr(offer.find(' ') + 1);
  EXPECT_FALSE(ours->accept(kTrainer, "1 " + address)) << "it has only one queue";

  const auto mailbox = std::make_shared<Mailbox>(std::vector{kTrainer}, ours->doorbell());
  SharedMemoryTransport transport({kTrainer}, ours, mailbox, [&](FrameReceiver &receiver) {
    receiver.deliver(kTrainer, {.kind = FrameKind::Offer, .label = offer});
    return std::make_unique<NoStream>();
  });
  // The count of posted messages comes first in the queue, which follows the doorbell.
  std::ranges::fill_n(SharedFile::open(address)->data() + kSharedHeapBytes + 64, 8, std::byte{9});
  EXPECT_THAT(errorOf([&] { mailbox->take(kTrainer, "a", kLong, transport); }, Fault::Failure),
              AllOf(HasSubstr("trainer 0"), HasSubstr("malformed")));
}

} // namespace
} // namespace shardc::runtime

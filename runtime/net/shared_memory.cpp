#include "runtime/net/shared_memory.h"

#include "runtime/net/wire.h"

#include <llvm/ADT/StringRef.h>

#include <algorithm>
#include <array>

namespace shardc::runtime {

/// A queue in the sender's memory. Zeroed bytes are an empty queue.
struct SharedQueue {
  static constexpr size_t kLength = 128;

  struct Entry {
    uint64_t streamedBefore;
    uint64_t offset; ///< In the sender's heap.
    uint32_t bytes, edgeBytes;
    std::array<char, 232> edge;
  };

  alignas(64) std::atomic<uint64_t> posted;
  alignas(64) std::atomic<uint64_t> taken;
  alignas(64) std::array<Entry, kLength> entries;
};

/// A role's file holds its heap, its doorbell and then its queues.
static size_t offsetOfQueue(size_t index) {
  return kSharedHeapBytes + alignof(SharedQueue) + index * sizeof(SharedQueue);
}

static SharedQueue &queueIn(const SharedFile &file, size_t index) {
  return *reinterpret_cast<SharedQueue *>(file.data() + offsetOfQueue(index));
}

static Doorbell &doorbellIn(const SharedFile &file) {
  static_assert(sizeof(Doorbell) <= alignof(SharedQueue));
  return *reinterpret_cast<Doorbell *>(file.data() + kSharedHeapBytes);
}

std::shared_ptr<SharedMemory> SharedMemory::create(const ChannelOptions &options) {
  std::shared_ptr<SharedFile> file = SharedFile::create(offsetOfQueue(options.peers.size()));
  return file ? std::make_shared<SharedMemory>(options, std::move(file)) : nullptr;
}

SharedMemory::SharedMemory(const ChannelOptions &options, std::shared_ptr<SharedFile> file)
    : self_(options.self), peers_(options.peers),
      heap_(std::make_shared<SharedHeap>(std::move(file))) {}

std::shared_ptr<Doorbell> SharedMemory::doorbell() const {
  return {heap_, &doorbellIn(heap_->file())};
}

std::optional<Payload> SharedMemory::allocate(size_t bytes) {
  return hasNeighbours_ ? heap_->allocate(bytes) : std::nullopt;
}

size_t SharedMemory::queueTo(Peer peer) const {
  return std::ranges::find(peers_, peer) - peers_.begin();
}

std::string SharedMemory::offerTo(Peer peer) const {
  return fmt::format("{} {}", queueTo(peer), heap_->file().address());
}

std::shared_ptr<SharedMemoryLink> SharedMemory::accept(Peer peer, std::string_view offer) {
  const auto [number, address] = llvm::StringRef(offer).split(' ');
  uint32_t queue = 0;
  if (number.getAsInteger(10, queue))
    return nullptr;
  const std::shared_ptr<SharedFile> theirs = SharedFile::open(address);
  if (!theirs || theirs->size() < offsetOfQueue(size_t{queue} + 1))
    return nullptr;
  hasNeighbours_ = true;
  return std::make_shared<SharedMemoryLink>(self_, heap_, queueIn(heap_->file(), queueTo(peer)),
                                            std::make_shared<SharedHeap>(theirs),
                                            queueIn(*theirs, queue));
}

bool SharedMemoryLink::tryPost(std::string_view edge, const Payload &payload, uint64_t streamed) {
  const uint64_t posted = out_->posted;
  SharedQueue::Entry &entry = out_->entries[posted % SharedQueue::kLength];
  if (posted - out_->taken >= SharedQueue::kLength || edge.size() > entry.edge.size())
    return false;
  const std::optional<size_t> offset = payload.size() == 0 ? 0 : own_->lend(payload);
  if (!offset)
    return false;
  entry.streamedBefore = streamed;
  entry.offset = *offset;
  entry.bytes = static_cast<uint32_t>(payload.size());
  entry.edgeBytes = static_cast<uint32_t>(edge.copy(entry.edge.data(), edge.size()));
  out_->posted = posted + 1;
  doorbellIn(theirs_->file()).ring(Doorbell::maskOf(self_, edge));
  return true;
}

bool SharedMemoryLink::needsWaking() const { return doorbellIn(theirs_->file()).isAnyAbsent(); }

bool SharedMemoryLink::hasMessages() const { return in_->posted != in_->taken; }

void SharedMemoryLink::takeAll(uint64_t streamed, Taker take) {
  const uint64_t posted = in_->posted;
  for (uint64_t taken = in_->taken; taken != posted; in_->taken = ++taken) {
    const SharedQueue::Entry entry = in_->entries[taken % SharedQueue::kLength];
    if (posted - taken > SharedQueue::kLength || entry.edgeBytes > entry.edge.size())
      throw protocolError("its queue in shared memory is malformed");
    if (entry.streamedBefore > streamed)
      return;
    take({entry.edge.data(), entry.edgeBytes},
         entry.bytes == 0 ? Payload() : theirs_->borrow(entry.offset, entry.bytes));
  }
}

} // namespace shardc::runtime

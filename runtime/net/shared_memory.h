#pragma once

#include "runtime/net/channel.h"
#include "runtime/net/doorbell.h"
#include "runtime/net/shared_heap.h"

#include <atomic>

/// The sender of a message fills a buffer in its shared memory, lists it in a queue there, and
/// rings the receiver's doorbell.
namespace shardc::runtime {

struct SharedQueue;
class SharedMemoryLink;

/// One role's shared memory: its heap, its doorbell and a queue to each peer. Thread-safe.
class SharedMemory {
public:
  /// Null if the system grants none.
  static std::shared_ptr<SharedMemory> create(const ChannelOptions &options);
  SharedMemory(const ChannelOptions &options, std::shared_ptr<SharedFile> file);

  std::shared_ptr<Doorbell> doorbell() const;
  /// Empty if the heap has no room, or no peer could read it.
  std::optional<Payload> allocate(size_t bytes);

  /// Tells the peer where this memory is, and which queue is its own.
  std::string offerTo(Peer peer) const;
  /// Null unless the memory that the peer offers is on this host.
  std::shared_ptr<SharedMemoryLink> accept(Peer peer, std::string_view offer);

private:
  size_t queueTo(Peer peer) const;

  Peer self_;
  std::vector<Peer> peers_;
  std::shared_ptr<SharedHeap> heap_;
  std::atomic<bool> hasNeighbours_ = false;
};

/// One end of a link's two queues. One thread at a time may post, and one at a time take.
class SharedMemoryLink {
public:
  using Taker = llvm::function_ref<void(std::string_view edge, Payload)>;

  SharedMemoryLink(Peer self, std::shared_ptr<SharedHeap> own, SharedQueue &out,
                   std::shared_ptr<SharedHeap> theirs, SharedQueue &in)
      : self_(self), own_(std::move(own)), theirs_(std::move(theirs)), out_(&out), in_(&in) {}

  /// `streamed` counts the link's earlier messages that went by the stream. On false, this message
  /// must go by the stream too.
  bool tryPost(std::string_view edge, const Payload &payload, uint64_t streamed);
  /// After a post: whether the receiver waits for its sockets, and so has not woken.
  bool needsWaking() const;
  /// Any thread may ask at any time.
  bool hasMessages() const;
  /// Takes the queued messages, given that `streamed` have arrived by the stream. To keep the
  /// link's order, it stops at one that was sent after a streamed message that is still on its way.
  /// Throws if the queue is malformed.
  void takeAll(uint64_t streamed, Taker take);

private:
  Peer self_;
  std::shared_ptr<SharedHeap> own_, theirs_;
  SharedQueue *out_, *in_;
};

} // namespace shardc::runtime

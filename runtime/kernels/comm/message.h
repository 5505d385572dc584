#pragma once

#include "ir/core/job.h"
#include "ir/support/error.h"
#include "runtime/net/channel.h"

#include <llvm/ADT/ArrayRef.h>

#include <algorithm>
#include <vector>

/// A message is arrays end to end, with no names: both ends know its layout from the plan. Arrays
/// of 8-byte numbers come before those of floats, which keeps all of them aligned. On a 16-bit wire
/// all its floats are narrowed, or else none, and its size tells which.
namespace shardc::runtime {

class MessageWriter {
public:
  MessageWriter(Channel &channel, int64_t integers, int64_t floats)
      : channel_(&channel), floats_(floats),
        payload_(channel.allocate(integers * sizeof(int64_t) + floats * sizeof(float))) {}

  /// Room for the next `count` values.
  template <typename T> T *claim(int64_t count) {
    T *room = reinterpret_cast<T *>(payload_.data() + written_);
    written_ += count * sizeof(T);
    return room;
  }
  /// Writes the number of ids, and then the ids.
  void addIds(llvm::ArrayRef<int64_t> ids) {
    *claim<int64_t>(1) = std::ssize(ids);
    std::ranges::copy(ids, claim<int64_t>(std::ssize(ids)));
  }
  void send(Peer to, std::string_view edge, ir::WireType wire = ir::WireType::F32) {
    channel_->send(to, edge, release(wire));
  }
  /// The floats stay f32 if one of them is not finite in `wire`.
  Payload release(ir::WireType wire = ir::WireType::F32);

private:
  Channel *channel_;
  int64_t floats_;
  Payload payload_;
  size_t written_ = 0;
};

/// Waits for a message, and takes it apart. The arrays live as long as the reader.
class MessageReader {
public:
  MessageReader(Channel &channel, Peer from, std::string_view edge)
      : MessageReader(from, channel.receive(from, edge)) {}
  MessageReader(Peer from, Payload payload) : from_(from), payload_(std::move(payload)) {}

  template <typename T> llvm::ArrayRef<T> take(int64_t count) {
    if (count < 0 || static_cast<size_t>(count) > (payload_.size() - taken_) / sizeof(T))
      throw malformed();
    const llvm::ArrayRef values(reinterpret_cast<const T *>(payload_.data() + taken_), count);
    taken_ += count * sizeof(T);
    return values;
  }
  /// Reads a count, and then that many ids.
  llvm::ArrayRef<int64_t> takeIds() { return take<int64_t>(take<int64_t>(1).front()); }
  /// Converts the rest of the message, which is `floats` numbers, to f32 if it came narrowed.
  void widen(Channel &channel, ir::WireType wire, int64_t floats);
  void expectEnd() const {
    if (taken_ != payload_.size())
      throw malformed();
  }

  /// Moves the message to `keeper`, so that the arrays taken from it outlive the reader.
  void leaveWith(std::vector<Payload> &keeper) {
    keeper.push_back(std::move(payload_));
    keeper.push_back(std::move(narrow_));
  }

  Error malformed() const {
    return failure("", "{} sent a message that does not fit this plan", from_.name())
        .fix("start every role from the same plan and the same version of shardc");
  }

private:
  Peer from_;
  Payload payload_;
  /// The message as it came, once `payload_` is its widened floats.
  Payload narrow_;
  size_t taken_ = 0;
};

template <typename T>
void sendValues(Channel &channel, Peer to, std::string_view edge, llvm::ArrayRef<T> values) {
  Payload payload = channel.allocate(values.size() * sizeof(T));
  std::ranges::copy(values, reinterpret_cast<T *>(payload.data()));
  channel.send(to, edge, std::move(payload));
}

inline void sendText(Channel &channel, Peer to, std::string_view edge, std::string_view text) {
  sendValues(channel, to, edge, llvm::ArrayRef(text.data(), text.size()));
}

} // namespace shardc::runtime

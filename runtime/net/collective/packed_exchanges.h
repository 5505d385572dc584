#pragma once

#include "runtime/net/collective/collective.h"

#include <cstddef>
#include <vector>

namespace shardc::runtime {

/// Lays exchanges in host memory end to end, so that each peer gets one message however many there
/// are. A rank's own runs go into no message.
class PackedExchanges {
public:
  PackedExchanges(llvm::ArrayRef<Exchange> exchanges, int rank, int size);

  /// The bytes of the message to each rank and from each, and of all those together.
  const std::vector<int64_t> &sent() const { return sent_; }
  const std::vector<int64_t> &received() const { return received_; }
  int64_t totalSent() const;
  int64_t totalReceived() const;

  /// Writes the messages in rank order.
  void pack(std::byte *messages) const;
  /// Fills each exchange's `to` from the peers' messages, and from this rank's own run.
  void unpack(const std::byte *messages) const;

private:
  llvm::ArrayRef<Exchange> exchanges_;
  int rank_;
  std::vector<int64_t> sent_, received_;
};

} // namespace shardc::runtime

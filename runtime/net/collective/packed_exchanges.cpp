#include "runtime/net/collective/packed_exchanges.h"

#include <algorithm>
#include <numeric>

namespace shardc::runtime {

PackedExchanges::PackedExchanges(llvm::ArrayRef<Exchange> exchanges, int rank, int size)
    : exchanges_(exchanges), rank_(rank), sent_(size), received_(size) {
  for (const Exchange &exchange : exchanges)
    for (int peer = 0; peer < size; ++peer) {
      sent_[peer] += exchange.sent[peer] * exchange.rowBytes;
      received_[peer] += exchange.received[peer] * exchange.rowBytes;
    }
  sent_[rank] = received_[rank] = 0;
}

int64_t PackedExchanges::totalSent() const { return std::reduce(sent_.begin(), sent_.end()); }

int64_t PackedExchanges::totalReceived() const {
  return std::reduce(received_.begin(), received_.end());
}

/// Where each rank's message starts.
static std::vector<int64_t> startsOfMessages(std::vector<int64_t> bytes) {
  std::exclusive_scan(bytes.begin(), bytes.end(), bytes.begin(), int64_t{0});
  return bytes;
}

void PackedExchanges::pack(std::byte *messages) const {
  std::vector<int64_t> next = startsOfMessages(sent_);
  for (const Exchange &exchange : exchanges_) {
    const auto *run = static_cast<const std::byte *>(exchange.from);
    for (int peer = 0; peer < std::ssize(next); ++peer) {
      const int64_t bytes = exchange.sent[peer] * exchange.rowBytes;
      if (peer != rank_)
        std::copy_n(run, bytes, messages + next[peer]);
      next[peer] += bytes;
      run += bytes;
    }
  }
}

void PackedExchanges::unpack(const std::byte *messages) const {
  std::vector<int64_t> next = startsOfMessages(received_);
  for (const Exchange &exchange : exchanges_) {
    const int64_t rowsBeforeOwn = std::reduce(exchange.sent.begin(), exchange.sent.begin() + rank_);
    const std::byte *own =
        static_cast<const std::byte *>(exchange.from) + rowsBeforeOwn * exchange.rowBytes;
    auto *run = static_cast<std::byte *>(exchange.to);
    for (int peer = 0; peer < std::ssize(next); ++peer) {
      const int64_t bytes = exchange.received[peer] * exchange.rowBytes;
      run = std::copy_n(peer == rank_ ? own : messages + next[peer], bytes, run);
      next[peer] += bytes;
    }
  }
}

} // namespace shardc::runtime

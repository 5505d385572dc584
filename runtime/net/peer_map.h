#pragma once

#include "runtime/net/peer.h"

#include <algorithm>
#include <map>
#include <vector>

namespace shardc::runtime {

/// A value for each of a fixed set of peers, found in constant time, since every message asks.
template <typename T> class PeerMap {
public:
  /// Each value is constructed from `arguments`.
  explicit PeerMap(const std::vector<Peer> &peers, const auto &...arguments) {
    for (const Peer peer : peers) {
      bySlot_.resize(std::max(bySlot_.size(), slotOf(peer) + 1));
      bySlot_[slotOf(peer)] = &values_.try_emplace(peer, arguments...).first->second;
    }
  }
  PeerMap(const PeerMap &) = delete;
  PeerMap &operator=(const PeerMap &) = delete;

  bool contains(Peer peer) const {
    return slotOf(peer) < bySlot_.size() && bySlot_[slotOf(peer)] != nullptr;
  }
  /// Throws std::out_of_range for any other peer.
  T &at(Peer peer) { return contains(peer) ? *bySlot_[slotOf(peer)] : values_.at(peer); }
  const T &at(Peer peer) const { return const_cast<PeerMap *>(this)->at(peer); }

  size_t size() const { return values_.size(); }
  auto begin() { return values_.begin(); }
  auto end() { return values_.end(); }
  auto begin() const { return values_.begin(); }
  auto end() const { return values_.end(); }

private:
  static size_t slotOf(Peer peer) {
    return 2 * static_cast<size_t>(peer.index) + (peer.role == ir::Role::Trainer ? 1 : 0);
  }

  std::map<Peer, T> values_;
  std::vector<T *> bySlot_;
};

} // namespace shardc::runtime

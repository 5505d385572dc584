#pragma once

#include "ir/support/error.h"
#include "runtime/net/channel.h"

#include <map>
#include <optional>
#include <string>

namespace shardc::runtime {

/// A wait that ran out, and what the linked peers said when they were probed.
struct Stall {
  Peer awaited;
  std::string edge; ///< Empty if any would do.
  Seconds timeout;
  /// By name: whom that peer is waiting for, "" if it is busy, and nothing if it did not answer.
  std::map<std::string, std::optional<std::string>> answers;

  /// Whether the cause lies beyond a live peer, whose own error will then say more than ours.
  bool isSecondHand() const;
  /// Names the role that holds everyone up, which need not be the awaited one.
  Error blame() const;

  /// For work that all trainers join: a peer that is silent, or else a trainer that waits for none.
  std::optional<std::string> findAbsentee() const;
  Error blameAbsentee(std::string_view work) const;
};

} // namespace shardc::runtime

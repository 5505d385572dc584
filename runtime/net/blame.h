#pragma once

#include "ir/support/error.h"
#include "runtime/net/channel.h"

#include <map>
#include <optional>
#include <string>

namespace shardc::runtime {

/// A wait that timed out, with the linked peers' answers to a probe.
struct Stall {
  Peer awaited;
  std::string edge; ///< Empty if a message on any edge would do.
  Seconds timeout;
  /// For each peer by name: the peer that it waits for, "" if it is busy, or nothing if it did not
  /// answer.
  std::map<std::string, std::optional<std::string>> answers;

  /// Whether the cause lies beyond a live peer, whose own error will then say more than ours.
  bool isSecondHand() const;
  /// Names the role that holds everyone up, which need not be the awaited one.
  Error blame() const;

  /// The peer that holds up a collective: one that is silent, or else a trainer that waits for
  /// nobody.
  std::optional<std::string> findStraggler() const;
  Error blameStraggler(std::string_view work) const;
};

} // namespace shardc::runtime

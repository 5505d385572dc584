#pragma once

#include "ir/core/module.h"
#include "runtime/channel/peer.h"

#include <map>
#include <string>
#include <vector>

/// What a plan will take in memory and on the network, worked out from its ops.
namespace shardc::tools {

/// The distinct ids that a trainer finds in its share of a step, for tables that take the same ids.
struct DistinctIdList {
  std::string symbol;
  ir::Strings tables;
  int64_t count = 0;
};
/// `counts` has a number for each list, or one for all, or none. No list gets more than it can
/// have.
std::vector<DistinctIdList> idListsOf(const ir::Module &plan, const std::vector<int64_t> &counts);

struct Footprint {
  /// Weights and optimizer state. A hashed table counts as full, or if it has no limit as empty.
  int64_t held = 0;
  int64_t arena = 0;
  /// Whether it holds a hashed table with no limit.
  bool grows = false;

  int64_t total() const { return held + arena; }
};
Footprint footprintOf(const ir::Module &plan, const std::vector<DistinctIdList> &lists,
                      runtime::Peer process);

/// Bytes of payload. Framing and the rare messages that report the loss are left out.
struct StepTraffic {
  /// One kind of message that a trainer sends or gets, each time that it does.
  struct Flow {
    std::string name;
    double dense = 0, rows = 0;
  };
  /// Of one process, averaged over the steps.
  struct Load {
    double sent = 0, received = 0;

    double total() const { return sent + received; }
  };

  std::vector<Flow> flows;
  std::map<runtime::Peer, Load> loads;

  /// What all processes send.
  double total() const;
  /// The first of those that send and receive most.
  runtime::Peer busiest() const;
};
StepTraffic trafficOf(const ir::Module &plan, const std::vector<DistinctIdList> &lists);

} // namespace shardc::tools

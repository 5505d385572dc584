#pragma once

#include "tools/cli/explain/costs.h"

#include <map>
#include <string>
#include <vector>

/// What a plan will send in a step, worked out from its ops.
namespace shardc::tools {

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

#pragma once

#include "passes/analysis/id_lists.h"
#include "passes/analysis/process.h"

#include <map>
#include <string>
#include <vector>

/// The bytes that a plan will send in a step, worked out from its ops.
namespace shardc::passes {

/// Bytes of payload. Framing and the rare messages that report the loss are left out.
struct StepTraffic {
  /// The bytes in one kind of message that a trainer sends or receives.
  struct Flow {
    std::string name;
    double dense = 0, rows = 0;
  };
  /// The bytes of one process, averaged over the steps.
  struct Load {
    double sent = 0, received = 0;

    double total() const { return sent + received; }
  };

  std::vector<Flow> flows;
  std::map<Process, Load> loads;

  /// The bytes that all processes send.
  double total() const;
  /// The first of the processes that send and receive most.
  Process busiest() const;
};
StepTraffic trafficOf(const ir::Module &plan, const std::vector<DistinctIdList> &lists);

} // namespace shardc::passes

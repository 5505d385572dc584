#pragma once

#include "runtime/executor/role_state.h"
#include "runtime/net/page_server.h"
#include "runtime/roles/training.h"

#include <map>
#include <mutex>

namespace shardc::runtime {

/// Where a role serves its counters, if the setup asks for that.
std::optional<Endpoint> metricsEndpointOf(const TrainingSetup &setup, Peer role);

/// Serves one role's counters to Prometheus while it lives, if the setup asks for that.
class MetricsEndpoint {
public:
  MetricsEndpoint(const TrainingSetup &setup, Peer self, const Channel &channel);

  /// Call it between steps.
  void update(const RoleState &state);

private:
  std::string text() const;

  Peer self_;
  const Channel &channel_;
  mutable std::mutex mutex_;
  int64_t steps_ = 0;
  Traffic collectives_;
  std::map<std::string, int64_t> rows_;
  std::optional<PageServer> server_;
};

} // namespace shardc::runtime

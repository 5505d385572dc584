#include "runtime/roles/metrics_endpoint.h"

#include "runtime/net/collective/collective.h"
#include "runtime/roles/topology.h"

#include <llvm/Support/JSON.h>

namespace shardc::runtime {

std::optional<Endpoint> metricsEndpointOf(const TrainingSetup &setup, Peer role) {
  std::optional<Endpoint> endpoint = setup.firstMetricsEndpoint;
  if (endpoint)
    endpoint->port += numberOf(setup.plan.cluster, role);
  return endpoint;
}

MetricsEndpoint::MetricsEndpoint(const TrainingSetup &setup, Peer self, const Channel &channel)
    : self_(self), channel_(channel) {
  const std::optional<Endpoint> own = metricsEndpointOf(setup, self);
  if (!own)
    return;
  try {
    server_.emplace(*own, Page{.path = "/metrics",
                               .contentType = "text/plain; version=0.0.4; charset=utf-8",
                               .text = [this] { return text(); }});
  } catch (const Error &error) {
    throw badInput("--metrics-endpoint", "{} {}", self.name(), error.cause())
        .fix(
            "choose an address of this machine, and a port with a free one after it for each role");
  }
}

void MetricsEndpoint::update(const RoleState &state) {
  if (!server_)
    return;
  const std::scoped_lock lock(mutex_);
  steps_ = state.progress.stepsDone;
  if (state.comm.collective)
    collectives_ = state.comm.collective->sent();
  for (const Shard *shard : state.parameters.all())
    if (shard->parameter().isTable && shard->cache() == nullptr)
      rows_[shard->parameter().name] = shard->slice().count;
}

static std::string labelOf(std::string_view name, const std::string &value) {
  std::string escaped;
  for (const char c : llvm::json::isUTF8(value) ? value : llvm::json::fixUTF8(value)) {
    if (c == '\\' || c == '"' || c == '\n')
      escaped += '\\';
    escaped += c == '\n' ? 'n' : c;
  }
  return fmt::format(",{}=\"{}\"", name, escaped);
}

std::string MetricsEndpoint::text() const {
  const ChannelStatistics statistics = channel_.statistics();
  std::string page;
  std::string_view family;
  const auto begin = [&](std::string_view name, std::string_view help) {
    family = name;
    page += fmt::format("# HELP shardc_{0} {1}\n# TYPE shardc_{0} {2}\n", name, help,
                        name.ends_with("_total") ? "counter" : "gauge");
  };
  const auto add = [&](const auto &value, const std::string &label = "") {
    page += fmt::format("shardc_{}{{role=\"{}\"{}}} {}\n", family, self_.name(), label, value);
  };
  const auto addForPeers = [&](const auto &valueOf) {
    for (const LinkStatistics &link : statistics.links)
      add(valueOf(link), labelOf("peer", link.peer.name()));
  };

  begin("wait_seconds_total", "Time spent waiting for a peer's messages.");
  addForPeers([](const LinkStatistics &link) { return link.waited.count(); });
  begin("sent_bytes_total", "Payload sent to a peer.");
  addForPeers([](const LinkStatistics &link) { return link.sent.bytes; });
  begin("received_bytes_total", "Payload received from a peer.");
  addForPeers([](const LinkStatistics &link) { return link.received.bytes; });
  begin("collective_wait_seconds_total", "Time spent waiting for collectives.");
  add(statistics.waitedForCollectives.count());

  const std::scoped_lock lock(mutex_);
  begin("collective_sent_bytes_total", "Payload sent in collectives.");
  add(collectives_.bytes);
  begin("step", "The last step that this role has finished.");
  add(steps_);
  begin("table_rows", "The rows of an embedding table that this role holds.");
  for (const auto &[table, rows] : rows_)
    add(rows, labelOf("table", table));
  return page;
}

} // namespace shardc::runtime

#include "tools/driver/links.h"

#include "ir/forms/checksum.h"
#include "ir/forms/text_form.h"
#include "ir/job/settings.h"
#include "runtime/net/endpoint.h"
#include "runtime/net/fingerprint.h"
#include "runtime/net/tls.h"
#include "tools/driver/devices.h"

#include <llvm/ADT/STLExtras.h>

#include <array>
#include <cstdlib>

namespace shardc::tools {
namespace {

using runtime::Fingerprint;

std::string digestOf(std::string_view bytes) {
  return fmt::format("{}{:016x}", runtime::kDigestMark, ir::checksumOf(bytes));
}

/// Lists as many entries as a handshake has room for, and a digest of all.
void addBounded(Fingerprint &fingerprint, const std::string &what, const Fingerprint &entries) {
  constexpr size_t kMostEntries = 1000, kMostBytes = 160;
  size_t listed = 0;
  for (const auto &[name, value] : entries)
    if (name.size() <= kMostBytes && listed++ < kMostEntries)
      fingerprint[name] = value.size() <= kMostBytes ? value : digestOf(value);
  fingerprint[what] = digestOf(runtime::encodeFingerprint(entries));
}

template <typename Number> std::string spellFlag(const std::optional<Number> &value) {
  return value ? std::to_string(*value) : "not given";
}

void addCluster(Fingerprint &fingerprint, const ir::Cluster &cluster) {
  fingerprint["--mode"] = nameOf(cluster.mode);
  fingerprint["--layout"] = nameOf(cluster.layout);
  fingerprint["--trainers"] = std::to_string(cluster.trainers);
  fingerprint["--servers"] = std::to_string(cluster.servers);
  fingerprint["--max-staleness"] = spellFlag(cluster.maxStaleness);
  fingerprint["--geo-steps"] = std::to_string(cluster.geoSteps);
}

/// The options that decide which messages a role sends and awaits.
void addRunOptions(Fingerprint &fingerprint, const runtime::TrainingSetup &setup) {
  fingerprint["--steps"] = spellFlag(setup.stepLimit);
  fingerprint["--checkpoint-every"] = setup.checkpointPeriod
                                          ? fmt::format("{}s", setup.checkpointPeriod->count())
                                          : spellFlag(setup.checkpointEvery);
}

/// A server multiplies no matrices, so it agrees with any.
void addArithmetic(Fingerprint &fingerprint, const DeviceOptions &device, runtime::Peer self) {
  fingerprint["--precision"] = fingerprint["--tf32"] = "";
  if (self.role == ir::Role::Server)
    return;
  fingerprint["--precision"] = nameOf(device.precision.value_or(runtime::Precision::F32));
  fingerprint["--tf32"] = device.tf32 ? "given" : "not given";
}

void addJob(Fingerprint &fingerprint, const ir::Job &job) {
  // Each machine may keep its files somewhere else.
  constexpr std::array<std::string_view, 10> kPaths{
      "model.file", "model.startup",   "model.weights", "data.train",   "data.valid",
      "data.test",  "retrieval.items", "comm.tls.cert", "comm.tls.key", "comm.tls.ca"};
  Fingerprint keys;
  for (const auto &[name, value] : ir::settingsOf(job))
    if (!llvm::is_contained(kPaths, name))
      keys["the job's " + name] = value;
  addBounded(fingerprint, "the job's keys", keys);
}

void addPlan(Fingerprint &fingerprint, ir::Module plan) {
  // Reading all of a large table would cost every role the pages that only its owner needs.
  constexpr size_t kComparedBytes = size_t{16} << 20;
  Fingerprint shapes, values;
  for (ir::Parameter &parameter : plan.parameters) {
    shapes[fmt::format("the shape of '{}'", parameter.name)] = toString(parameter.shape);
    values[fmt::format("the initial values of '{}'", parameter.name)] =
        digestOf(parameter.initial.view().substr(0, kComparedBytes));
    parameter.initial = parameter.initialIds = {};
  }
  Fingerprint placements;
  for (const ir::Group &group : plan.groups)
    if (plan.cluster.mode == ir::Mode::Auto && group.isSparse)
      placements[fmt::format("the placement of '{}'", group.parameters.front())] =
          nameOf(group.placement);
  addBounded(fingerprint, "the tables' placements", placements);
  addBounded(fingerprint, "the parameters' shapes", shapes);
  addBounded(fingerprint, "the model's weights", values);
  plan.job.reset();
  fingerprint["the plan's hash, which covers the model's ops"] = digestOf(ir::printText(plan));
}

/// Empty, which agrees with any, for a role that reads no data. A file may grow between the
/// trainers' starts, so they compare its content with trainer 0's pins once they have joined.
std::string describeFiles(const std::vector<std::string> &files) {
  return files.empty() ? "" : counted(std::ssize(files), "file");
}

void refuseClearTraffic(const ir::Module &plan, const NetworkOptions &network) {
  if (!plan.job->comm.tls || plan.cluster.trainers == 1 || network.trustNetwork)
    return;
  const auto opensCollective = [](const ir::Program &program) {
    return llvm::any_of(program.ops, [](const ir::Op &op) { return op.is("open_collective"); });
  };
  if (llvm::any_of(plan.programs, opensCollective))
    throw badInput(plan.job->comm.tls->place,
                   "TLS does not cover Gloo and NCCL, over which this job's trainers would "
                   "exchange ids and gradients in clear")
        .fix("give --trust-network if nobody else can read the network between the trainers, or "
             "choose a mode that needs neither, such as async");
}

} // namespace

runtime::ChannelOptions linkOptionsFor(const NetworkOptions &network, const ir::Module &plan) {
  runtime::ChannelOptions links{.timeout = network.timeout,
                                .startupTimeout = network.startupTimeout,
                                .sharesMemory = network.transport == TransportKind::Auto,
                                .usesUcx = network.transport == TransportKind::Ucx};
  if (links.usesUcx && !network.trustNetwork)
    throw badInput("--transport ucx", "UCX has neither the token nor TLS, so whoever reaches its "
                                      "ports can read and change a role's memory")
        .fix("give --trust-network if only this job's users can reach the machines");
  if (plan.cluster.mode == ir::Mode::Local)
    return links;
  refuseClearTraffic(plan, network);
  links.security = {.token = network.token, .admitsAnyone = network.noToken};
  if (const std::optional<ir::TlsSpec> &tls = plan.job->comm.tls)
    links.security.tls = runtime::readTls(tls->cert, tls->key, tls->ca);
  return links;
}

Fingerprint fingerprintOf(const runtime::TrainingSetup &setup, const TrainOptions &options,
                          runtime::Peer self) {
  Fingerprint fingerprint;
  fingerprint["--transport"] =
      options.network.transport == TransportKind::Ucx ? "ucx" : "auto or tcp";
  addArithmetic(fingerprint, options.device, self);
  addCluster(fingerprint, setup.plan.cluster);
  addRunOptions(fingerprint, setup);
  addJob(fingerprint, *setup.plan.job);
  addPlan(fingerprint, setup.plan);
  fingerprint["the training data"] = describeFiles(setup.train.files);
  const auto describeScored = [&](const std::optional<runtime::Dataset> &data) {
    const std::string text = data ? describeFiles(data->files) : "not given";
    return setup.train.files.empty() ? "" : text;
  };
  fingerprint["the validation data"] = describeScored(setup.valid);
  fingerprint["the test data"] = describeScored(setup.test);
  return fingerprint;
}

void keepNcclOnLoopback(const TrainOptions &options) {
  const auto isLoopback = [](const std::string &text) {
    return runtime::parseEndpoint(text).isLoopback();
  };
  if (asksForGpus(options.device) && llvm::all_of(options.network.trainerEndpoints, isLoopback))
    ::setenv("NCCL_SOCKET_IFNAME", "lo", /*replace=*/0);
}

} // namespace shardc::tools

#include "tests/e2e/training/stepped_cluster.h"

#include "runtime/checkpoint/checkpoint.h"
#include "runtime/kernels/cpu/cpu_device.h"
#include "runtime/net/in_process.h"
#include "runtime/roles/control.h"
#include "runtime/roles/datasets.h"
#include "runtime/roles/start.h"
#include "tests/support/harness/threaded_cluster.h"

namespace shardc::test {

using namespace runtime;

SteppedCluster::Trainer::Trainer(const TrainingSetup &setup, Peer self, ChannelTap &channel)
    : channel_(channel), sentBefore_(channel.sent()), device_(makeCpuDevice(1)),
      process_({.plan = setup.plan, .self = self, .channel = channel}, *device_),
      reader_(setup.train, {}, samplingFor(process_.state())) {}

double SteppedCluster::Trainer::step() {
  Executor &step = process_.executor(ir::phase::kStep);
  process_.run(step, reader_, *reader_.next());
  return process_.fetchLoss(step);
}

std::vector<float> SteppedCluster::Trainer::own(const std::string &parameter) {
  const Shard &shard = process_.state().parameters.at(parameter);
  std::vector<float> values;
  for (int64_t row = 0; row < shard.rows(); ++row)
    values.insert(values.end(), shard.row(row), shard.row(row) + shard.width());
  return values;
}

Traffic SteppedCluster::Trainer::sent() const {
  const Traffic all = channel_.sent();
  return {.messages = all.messages - sentBefore_.messages, .bytes = all.bytes - sentBefore_.bytes};
}

void SteppedCluster::Trainer::holdPushes() {
  channel_.onSend = [this](Peer to, std::string_view edge, Payload &payload) {
    if (!edge.ends_with(".push") || std::ranges::find(held_, to, &Held::to) != held_.end())
      return true;
    held_.push_back({.to = to, .edge = std::string(edge), .payload = std::move(payload)});
    return false;
  };
}

void SteppedCluster::Trainer::releasePushes() {
  for (Held &held : held_)
    channel_.inner().send(held.to, held.edge, std::move(held.payload));
}

SteppedCluster::SteppedCluster(const SmallJob &job, const ir::Cluster &cluster)
    : plan_(compile(job.write(dir_), cluster)), setup_(prepareTraining(plan_)) {
  setup_.outDir = dir_.path();
  InProcessNetwork network;
  for (const Peer role : rolesOf(cluster))
    channels_[role] =
        std::make_unique<ChannelTap>(network.join({.self = role, .peers = peersOf(cluster, role)}));
  for (const auto &[role, channel] : channels_) {
    if (role.role == ir::Role::Server)
      servers_.emplace_back([this, role, &channel = *channel] {
        EXPECT_NO_THROW(runServer(setup_, role, channel, *makeCpuDevice(1)));
      });
  }
  agreeOnStart(setup_, kChief, *channels_.at(kChief));
  for (int index = 0; index < cluster.trainers; ++index)
    trainers_.push_back(std::make_unique<Trainer>(setup_, Peer::trainer(index),
                                                  *channels_.at(Peer::trainer(index))));
}

SteppedCluster::~SteppedCluster() {
  Control(*channels_.at(kChief), kChief, plan_.cluster).broadcast(control::kStop);
}

Weights SteppedCluster::servedWeights() {
  const Control chief(*channels_.at(kChief), kChief, plan_.cluster);
  chief.broadcast(control::kSaveServer, 0);
  std::vector<std::string> records;
  for (const control::Snapshotted &server : chief.replies(control::kSaveServer))
    records.push_back(server.report.value());
  commitCheckpoint(dir_.path(), plan_, {}, {}, records);
  return weightsIn(dir_.path());
}

} // namespace shardc::test

#include "runtime/kernels/cpu/cpu_kernels.h"

#include <algorithm>
#include <utility>

namespace shardc::runtime::cpu {

static Shard emptyShard(const KernelState &state, const ir::ServedParameters &served,
                        bool isSharded, const ir::Parameter &parameter, uint64_t seed) {
  const bool isServer = state.self.role == ir::Role::Server, isPartitioned = isServer || isSharded;
  const int owner = isPartitioned ? state.self.index : 0,
            owners = isPartitioned ? state.plan.cluster.count(state.self.role) : 1;
  if (parameter.isHashed)
    return {parameter, owner, owners, seed};
  ir::Slice slice = ir::wholeSlice(parameter);
  if (isPartitioned)
    slice =
        isServer ? served.sliceOn(parameter.name, owner) : rowsOwnedBy(parameter, owner, owners);
  return {parameter, slice, allocateHost(ir::storedBytes(parameter, slice.count))};
}

static void addShard(const KernelState &state, const ir::ServedParameters &served, bool isSharded,
                     const ir::Parameter &parameter) {
  if (served.isOnlyCached(state.self.role, parameter)) {
    state.parameters.add(Shard::cacheOf(parameter));
    return;
  }
  const uint64_t seed = state.plan.job ? state.plan.job->train.seed : ir::TrainSpec().seed;
  Shard &shard = state.parameters.add(emptyShard(state, served, isSharded, parameter, seed));
  if (state.restore)
    state.restore(shard);
  else
    shard.initialize(seed, state.noteProgress);
}

static Kernel initialize(const Site &site) {
  return [&state = site.state](const Call &call) {
    const ir::ServedParameters served(state.plan);
    const std::set<std::string> sharded = shardedTablesOf(state.plan);
    for (const std::string &name : call.op().get<ir::Strings>("parameters"))
      addShard(state, served, sharded.contains(name), state.plan.parameter(name));
  };
}

static Kernel constant(const Site &site) {
  const std::string_view bytes = site.op.get<ir::Literal>("value").data.view();
  const Allocation memory = allocateHost(bytes.size());
  std::ranges::copy(bytes, reinterpret_cast<char *>(memory.get()));
  return [memory](const Call &call) { call.result().data = memory.get(); };
}

static Kernel readParameter(const Site &site) {
  return [weights = denseShardOf(site.op, site.state).row(0)](const Call &call) {
    call.result().data = weights;
  };
}

static Kernel batchSize(const Site &site) {
  return [&batch = site.state.batch, isOwn = site.op.get<int64_t>("own") != 0](const Call &call) {
    *call.result().f32() =
        static_cast<float>(isOwn ? std::max<int64_t>(batch.ownRows, 1) : batch.globalRows);
  };
}

static Kernel exampleCount(const Site &site) {
  return [&batch = site.state.batch, isOwn = site.op.get<int64_t>("own") != 0](const Call &call) {
    *call.result().i64() = isOwn ? batch.ownRows : batch.globalRows;
  };
}

static Kernel stepCount(const Site &site) {
  return [&progress = site.state.progress, infers = site.op.program.infers()](const Call &call) {
    *call.result().i64() = infers ? 0 : progress.stepsDone;
  };
}

static Kernel plateauSchedule(const Site &site) {
  return [&progress = site.state.progress](const Call &call) {
    *call.result().f32() = static_cast<float>(progress.rateFactor);
  };
}

static Kernel tally(const Site &site) {
  return [&total = site.state.kept.tallies[site.op.get<std::string>("name")],
          unit = site.op.get<int64_t>("unit")](const Call &call) {
    *call.result().i64() = std::exchange(total, total + *call.operand(0).i64()) / unit;
  };
}

static Kernel skipUnless(const Site &) {
  return [](const Call &call) {
    if (*call.operand(0).i64() == 0)
      call.skipRest();
  };
}

Kernels stateKernels() {
  return {{"initialize", initialize},
          {"constant", constant},
          {"read", readParameter},
          {"batch_size", batchSize},
          {"example_count", exampleCount},
          {"step_count", stepCount},
          {"plateau_schedule", plateauSchedule},
          {"tally", tally},
          {"skip_unless", skipUnless}};
}

} // namespace shardc::runtime::cpu

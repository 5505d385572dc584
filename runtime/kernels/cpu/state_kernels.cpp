#include "runtime/kernels/cpu/cpu_kernels.h"

namespace shardc::runtime::cpu {

static Shard emptyShard(const RoleState &state, const ir::ServedParameters &served,
                        const ir::Parameter &parameter, uint64_t seed) {
  const bool isServer = state.self.role == ir::Role::Server;
  if (parameter.isHashed)
    return {parameter, isServer ? state.self.index : 0, isServer ? state.plan.cluster.servers : 1,
            seed};
  const ir::Slice slice =
      isServer ? served.sliceOn(parameter.name, state.self.index) : ir::wholeSlice(parameter);
  return {parameter, slice, allocateHost(Shard::bytesFor(parameter, slice))};
}

static void addShard(RoleState &state, const ir::ServedParameters &served,
                     const ir::Parameter &parameter) {
  if (served.isOnlyCached(state.self.role, parameter)) {
    state.parameters.add(Shard::cacheOf(parameter));
    return;
  }
  const uint64_t seed = state.plan.job ? state.plan.job->train.seed : ir::TrainSpec().seed;
  Shard &shard = state.parameters.add(emptyShard(state, served, parameter, seed));
  if (state.restore)
    state.restore(shard);
  else
    shard.initialize(seed, [&] { state.channel.noteProgress(); });
}

static Kernel initialize(const Site &site) {
  return [&state = site.state](const Call &call) {
    const ir::ServedParameters served(state.plan);
    for (const std::string &name : call.op().get<ir::Strings>("parameters"))
      addShard(state, served, state.plan.parameter(name));
  };
}

Kernels stateKernels() { return {{"initialize", initialize}}; }

} // namespace shardc::runtime::cpu

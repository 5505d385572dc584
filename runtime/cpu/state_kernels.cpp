#include "runtime/cpu/cpu_kernels.h"

namespace shardc::runtime::cpu {

static void addShard(RoleState &state, const ir::Parameter &parameter) {
  const ir::Piece piece = state.self.role == ir::Role::Server
                              ? ir::pieceOn(state.plan, parameter.name, state.self.index)
                              : ir::wholePiece(parameter);
  Shard &shard =
      state.parameters.add({parameter, piece, allocateHost(Shard::bytesFor(parameter, piece))});
  if (state.restore) {
    state.restore(shard);
    return;
  }
  if (parameter.initial.empty())
    throw badInput(state.plan.file, "the parameter '{}' has no initial values", parameter.name)
        .fix("name a safetensors file that has them as `weights` under [model]");
  shard.loadWeights(parameter.initial.as<float>());
}

static Kernel initialize(const Site &site) {
  return [&state = site.state](const Call &call) {
    for (const std::string &name : call.op().get<ir::Strings>("parameters"))
      addShard(state, state.plan.parameter(name));
  };
}

Kernels stateKernels() { return {{"initialize", initialize}}; }

} // namespace shardc::runtime::cpu

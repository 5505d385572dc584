#include "runtime/kernels/comm/stage_kernels.h"

#include "runtime/executor/device.h"
#include "runtime/net/collective/collective.h"

namespace shardc::runtime::comm {

Kernel sendToRank(const KernelSite &site) {
  return [&state = site.state, edge = site.op.get<std::string>("edge"),
          to = static_cast<int>(site.op.get<int64_t>("to"))](const Call &call) {
    state.comm.collective->send(edge, to, call.operand(0).data, call.operand(0).bytes());
  };
}

Kernel receiveFromRank(const KernelSite &site) {
  return [&state = site.state, edge = site.op.get<std::string>("edge"),
          from = static_cast<int>(site.op.get<int64_t>("from"))](const Call &call) {
    state.comm.collective->receive(edge, from, call.result().data, call.result().bytes());
  };
}

Kernel sumRanks(const KernelSite &site) {
  return [&state = site.state, &device = site.device,
          edge = site.op.get<std::string>("edge")](const Call &call) {
    const Tensor &sum = call.result();
    device.copy(sum.data, call.operand(0).data, sum.bytes());
    state.comm.collective->wait(
        state.comm.collective->startAllReduce(edge, sum.data, sum.elements(), sum.dtype));
  };
}

} // namespace shardc::runtime::comm

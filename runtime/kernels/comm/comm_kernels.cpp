#include "runtime/kernels/comm/comm_kernels.h"

#include "ir/ops/communication.h"
#include "runtime/executor/device.h"
#include "runtime/kernels/comm/message.h"
#include "runtime/net/collective/collective.h"

namespace shardc::runtime {

static Kernel waitPeers(const KernelSite &site) {
  return [&channel = site.state.channel](const Call &) { channel.connect(); };
}

static Kernel openCollective(const KernelSite &site) {
  return [&state = site.state, &device = site.device](const Call &) {
    state.comm.collective = device.openCollective({.channel = state.channel,
                                                   .rank = state.self.index,
                                                   .size = state.plan.cluster.trainers,
                                                   .timeout = state.comm.timeout});
  };
}

// Through server 0, so that links grow with the servers and not with their square.
static Kernel sumServers(const KernelSite &site) {
  const std::string edge = site.op.get<std::string>("edge");
  return [&state = site.state, edge, reply = ir::replyEdge(edge)](const Call &call) {
    const llvm::ArrayRef<int64_t> own = call.operand(0).integers();
    int64_t *sum = call.result().i64();
    const auto receive = [&](int server, const std::string &on) {
      return MessageReader(state.channel, Peer::server(server), on);
    };
    if (state.self.index != 0) {
      sendValues(state.channel, Peer::server(0), edge, own);
      std::ranges::copy(receive(0, reply).take<int64_t>(std::ssize(own)), sum);
      return;
    }
    std::ranges::copy(own, sum);
    for (int server = 1; server < state.plan.cluster.servers; ++server)
      std::ranges::transform(receive(server, edge).take<int64_t>(std::ssize(own)),
                             call.result().integers(), sum, std::plus());
    for (int server = 1; server < state.plan.cluster.servers; ++server)
      sendValues(state.channel, Peer::server(server), reply, call.result().integers());
  };
}

static void addReceived(const Call &call, MessageReader message) {
  const llvm::ArrayRef<int64_t> own = call.operand(0).integers();
  std::ranges::transform(own, message.take<int64_t>(std::ssize(own)), call.result().i64(),
                         std::plus());
  message.expectEnd();
}

// All of a role have the same operand, so its first process speaks for it.
static Kernel addServersSum(const KernelSite &site) {
  const std::string edge = site.op.get<std::string>("edge");
  return [&state = site.state, edge, reply = ir::replyEdge(edge)](const Call &call) {
    for (int server = 0; state.self.index == 0 && server < state.plan.cluster.servers; ++server)
      sendValues(state.channel, Peer::server(server), edge, call.operand(0).integers());
    addReceived(call, {state.channel, Peer::server(0), reply});
  };
}

static Kernel addTrainersSum(const KernelSite &site) {
  const std::string edge = site.op.get<std::string>("edge");
  return [&state = site.state, edge, reply = ir::replyEdge(edge)](const Call &call) {
    for (int trainer = 0; state.self.index == 0 && trainer < state.plan.cluster.trainers; ++trainer)
      sendValues(state.channel, Peer::trainer(trainer), reply, call.operand(0).integers());
    addReceived(call, {state.channel, Peer::trainer(0), edge});
  };
}

const KernelTable<KernelSite> &commKernels() {
  static const KernelTable<KernelSite> table{{"wait_peers", waitPeers},
                                             {"open_collective", openCollective},
                                             {"pull_start", comm::pullStart},
                                             {"pull_wait", comm::pullWait},
                                             {"serve_pull", comm::servePull},
                                             {"push", comm::push},
                                             {"merge_push", comm::mergePush},
                                             {"sum_servers", sumServers},
                                             {"add_servers_sum", addServersSum},
                                             {"add_trainers_sum", addTrainersSum},
                                             {"serve_next_pull", comm::serveNextPull},
                                             {"push_queued", comm::pushQueued},
                                             {"flush_pushes", comm::flushPushes},
                                             {"take_push", comm::takePush},
                                             {"fetch_rows", comm::fetchRows},
                                             {"serve_rows", comm::serveRows},
                                             {"return_rows", comm::returnRows},
                                             {"mix_state", comm::mixState},
                                             {"serve_changes", comm::serveChanges},
                                             {"await_changes", comm::awaitChanges}};
  return table;
}

Kernel makeCommKernel(const KernelSite &site) {
  for (const KernelTable<KernelSite> *table :
       {&commKernels(), &collectiveKernels(), &exchangeKernels()})
    if (const auto found = table->find(site.op.op.name()); found != table->end())
      return found->second(site);
  return {};
}

} // namespace shardc::runtime

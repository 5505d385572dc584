#include "runtime/executor/device.h"
#include "runtime/kernels/comm/background_sender.h"
#include "runtime/kernels/comm/comm_kernels.h"
#include "runtime/kernels/comm/push_format.h"

#include <thread>

namespace shardc::runtime::comm {

Kernel push(const KernelSite &site) {
  return [&channel = site.state.channel,
          packer = PushPacker(site.op, site.state.channel)](const Call &call) mutable {
    packer.partition(call);
    const Route &route = packer.route();
    // The next step's pull follows, and takes the push along.
    for (int server = 0; server < route.servers; ++server)
      channel.sendAt(Pace::WithNext, Peer::server(server), route.edge,
                     packer.pack(call, server).release(route.wire));
  };
}

static PushMerger mergerFor(const KernelSite &site) {
  return {Route(site.op, ir::Direction::Send), site.state.channel, site.device.hostThreads()};
}

Kernel mergePush(const KernelSite &site) {
  return [&state = site.state, merger = mergerFor(site)](const Call &call) mutable {
    for (int trainer = 0; trainer < merger.route().trainers; ++trainer)
      merger.add({state.channel, Peer::trainer(trainer), merger.route().edge});
    // A trainer whose core this thread has taken should first read its next batch. Otherwise it
    // would do so after the update, while all other cores wait for its pull.
    std::this_thread::yield();
    merger.mergeIntoResults(call, state);
  };
}

Kernel pushQueued(const KernelSite &site) {
  PushPacker packer(site.op, site.state.channel);
  site.state.comm.sender = std::make_shared<BackgroundSender>(packer.route(), site.state.channel);
  return [sender = site.state.comm.sender, packer,
          push = BackgroundSender::Pushes()](const Call &call) mutable {
    packer.partition(call);
    push.clear();
    for (int server = 0; server < packer.route().servers; ++server)
      push.push_back(packer.pack(call, server, /*pushes=*/1));
    sender->submit(push);
  };
}

Kernel flushPushes(const KernelSite &site) {
  return [&sender = site.state.comm.sender](const Call &) {
    if (sender)
      sender->flush();
  };
}

Kernel takePush(const KernelSite &site) {
  return [&state = site.state, merger = mergerFor(site)](const Call &call) mutable {
    const Peer trainer = state.comm.caller;
    merger.add({state.channel, trainer, merger.route().edge});
    state.comm.stepsTaken[trainer.index] += merger.sumOfIntegers();
    merger.mergeIntoResults(call, state);
    // This server does nothing else until it has applied the push, so the trainer may count on it.
    sendText(state.channel, trainer, merger.route().replyEdge, "");
  };
}

} // namespace shardc::runtime::comm

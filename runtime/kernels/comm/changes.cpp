// A message of changes holds the floats of a server's slice of each dense parameter.
#include "runtime/kernels/comm/comm_kernels.h"
#include "runtime/kernels/comm/route.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::runtime::comm {

Kernel serveChanges(const KernelSite &site) {
  return [&state = site.state, route = Route(site.op, ir::Direction::Receive)](const Call &) {
    MessageWriter message(state.channel, 0, route.denseFloatsOn(state.self.index));
    for (const Route::Item &item : route.items) {
      const Shard &shard = state.parameters.at(item.parameter->name);
      std::copy_n(shard.row(0), shard.width(), message.claim<float>(shard.width()));
    }
    message.send(state.comm.caller, route.edge, route.wire);
  };
}

Kernel awaitChanges(const KernelSite &site) {
  return [&channel = site.state.channel,
          route = Route(site.op, ir::Direction::Receive)](const Call &call) {
    for (int server = 0; server < route.servers; ++server) {
      MessageReader message(channel, Peer::server(server), route.edge);
      message.widen(channel, route.wire, route.denseFloatsOn(server));
      for (const auto [index, item] : llvm::enumerate(route.items)) {
        const ir::Slice &slice = item.slices[server];
        std::ranges::copy(message.take<float>(slice.count), call.result(index).f32() + slice.first);
      }
      message.expectEnd();
    }
  };
}

} // namespace shardc::runtime::comm

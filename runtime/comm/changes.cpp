// A message of changes holds each table's ids, and then the floats of each item.
#include "runtime/comm/comm_kernels.h"
#include "runtime/comm/route.h"
#include "runtime/simd/rows.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::runtime::comm {

Kernel serveChanges(const KernelSite &site) {
  return [&state = site.state, route = Route(site.op, ir::Direction::Receive),
          indices = std::vector<int64_t>()](const Call &) mutable {
    const auto rowsOf = [&](const Route::Item &item) -> IdList & {
      return state.pacing.changedRows[item.parameter->name][state.pacing.caller.index];
    };
    int64_t integers = 0, floats = 0;
    for (const Route::Item &item : route.items) {
      const int64_t rows = item.isTable() ? std::ssize(rowsOf(item).ids()) : 1;
      integers += item.isTable() ? 1 + rows : 0;
      floats += rows * state.parameters.at(item.parameter->name).width();
    }
    MessageWriter message(state.channel, integers, floats);
    for (const Route::Item &item : route.items)
      if (item.isTable()) {
        const llvm::ArrayRef<int64_t> ids = rowsOf(item).ids();
        *message.claim<int64_t>(1) = std::ssize(ids);
        std::ranges::copy(ids, message.claim<int64_t>(std::ssize(ids)));
      }
    for (const Route::Item &item : route.items) {
      Shard &shard = state.parameters.at(item.parameter->name);
      if (item.isTable()) {
        shard.locate(rowsOf(item).ids(), RowAccess::Train, indices);
        rowsOf(item).clear();
      } else {
        indices.assign(1, 0);
      }
      simd::gatherRows({.data = shard.row(0), .width = shard.width(), .stride = shard.rowStride()},
                       indices, message.claim<float>(std::ssize(indices) * shard.width()));
    }
    message.send(state.pacing.caller, route.edge, route.wire);
  };
}

/// Lays the servers' rows of one table end to end, and gives how many each sent.
static std::vector<int64_t> joinIds(const Call &call, size_t result,
                                    std::vector<MessageReader> &messages) {
  std::vector<int64_t> ids, counts;
  for (MessageReader &message : messages) {
    const llvm::ArrayRef<int64_t> own = message.takeIds();
    llvm::append_range(ids, own);
    counts.push_back(std::ssize(own));
  }
  std::ranges::copy(ids, call.resizeResult(result, std::ssize(ids)).rowIds);
  return counts;
}

Kernel awaitChanges(const KernelSite &site) {
  return [&channel = site.state.channel,
          route = Route(site.op, ir::Direction::Receive)](const Call &call) {
    std::vector<MessageReader> messages;
    messages.reserve(route.servers);
    for (int server = 0; server < route.servers; ++server)
      messages.emplace_back(channel, Peer::server(server), route.edge);
    std::vector<std::vector<int64_t>> rowCounts;
    for (const auto [index, item] : llvm::enumerate(route.items))
      if (item.isTable())
        rowCounts.push_back(joinIds(call, index, messages));
    for (int server = 0; server < route.servers; ++server)
      messages[server].widen(channel, route.wire, route.floatsOn(server, [&](int set) {
        return rowCounts[set][server];
      }));

    for (const auto [index, item] : llvm::enumerate(route.items)) {
      const Tensor &value = call.result(index);
      float *next = value.f32();
      for (const auto [server, message] : llvm::enumerate(messages)) {
        const ir::Piece &piece = item.pieces[server];
        if (item.isTable())
          next = std::ranges::copy(
                     message.take<float>(rowCounts[item.idSet][server] * value.width()), next)
                     .out;
        else
          std::ranges::copy(message.take<float>(piece.count), value.f32() + piece.first);
      }
    }
    for (const MessageReader &message : messages)
      message.expectEnd();
  };
}

} // namespace shardc::runtime::comm

// A request holds each set of ids. The reply holds the floats of each item, rows in the order
// asked.
#include "runtime/comm/comm_kernels.h"
#include "runtime/comm/route.h"
#include "runtime/simd/rows.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::runtime::comm {

static void dealOperands(const Call &call, size_t firstList, const Route &route,
                         std::vector<DealtRows> &sets) {
  sets.resize(route.idSets);
  for (const auto [index, set] : llvm::enumerate(sets))
    set.deal(call.operand(firstList + index).integers(), route.placements[index], route.servers);
}

Kernel pullStart(const KernelSite &site) {
  return [&channel = site.state.channel, route = Route(site.op, ir::Direction::Receive),
          sets = std::vector<DealtRows>()](const Call &call) mutable {
    dealOperands(call, 0, route, sets);
    for (int server = 0; server < route.servers; ++server) {
      MessageWriter request(channel, integersFor(sets, server), 0);
      for (const DealtRows &set : sets)
        set.writeIds(server, request);
      request.send(Peer::server(server), route.edge);
    }
  };
}

static void unpackReply(const Call &call, const Route &route, llvm::ArrayRef<DealtRows> sets,
                        int server, Channel &channel) {
  MessageReader reply(channel, Peer::server(server), route.replyEdge);
  reply.widen(channel, route.wire,
              route.floatsOn(server, [&](int set) { return sets[set].countOn(server); }));
  for (const auto [index, item] : llvm::enumerate(route.items)) {
    const Tensor &value = call.result(index);
    if (item.isTable()) {
      const llvm::ArrayRef<int64_t> positions = sets[item.idSet].positionsOn(server);
      simd::scatterRows(reply.take<float>(std::ssize(positions) * value.width()).data(), positions,
                        {.data = value.f32(), .width = value.width()});
    } else {
      const ir::Piece &piece = item.pieces[server];
      std::ranges::copy(reply.take<float>(piece.count), value.f32() + piece.first);
    }
  }
  reply.expectEnd();
}

Kernel pullWait(const KernelSite &site) {
  return [&channel = site.state.channel, route = Route(site.op, ir::Direction::Receive),
          sets = std::vector<DealtRows>()](const Call &call) mutable {
    dealOperands(call, 1, route, sets);
    for (int server = 0; server < route.servers; ++server)
      unpackReply(call, route, sets, server, channel);
  };
}

namespace {

class ServePull {
public:
  explicit ServePull(const KernelSite &site)
      : channel_(&site.state.channel), route_(site.op, ir::Direction::Receive),
        access_(rowAccessOf(site.op.program)), ids_(route_.idSets) {
    for (const Route::Item &item : route_.items)
      shards_.push_back(&site.state.parameters.at(item.parameter->name));
  }

  void operator()(const Call &) {
    for (int trainer = 0; trainer < route_.trainers; ++trainer)
      answer(Peer::trainer(trainer));
  }

  void answer(Peer trainer) {
    MessageReader request(*channel_, trainer, route_.edge);
    for (llvm::ArrayRef<int64_t> &ids : ids_)
      ids = request.takeIds();
    request.expectEnd();

    int64_t floats = 0;
    for (const auto [item, shard] : llvm::zip(route_.items, shards_))
      floats += shard->width() * (item.isTable() ? std::ssize(ids_[item.idSet]) : 1);
    MessageWriter reply(*channel_, 0, floats);
    for (const auto [item, shard] : llvm::zip(route_.items, shards_)) {
      if (!item.isTable()) {
        std::copy_n(shard->row(0), shard->width(), reply.claim<float>(shard->width()));
        continue;
      }
      shard->locate(ids_[item.idSet], access_, rows_);
      simd::gatherRows(
          {.data = shard->row(0), .width = shard->width(), .stride = shard->rowStride()}, rows_,
          reply.claim<float>(std::ssize(rows_) * shard->width()));
    }
    reply.send(trainer, route_.replyEdge, route_.wire);
  }

private:
  Channel *channel_;
  Route route_;
  RowAccess access_;
  std::vector<Shard *> shards_;
  std::vector<llvm::ArrayRef<int64_t>> ids_;
  std::vector<int64_t> rows_;
};

} // namespace

Kernel servePull(const KernelSite &site) { return ServePull(site); }

Kernel serveNextPull(const KernelSite &site) {
  return [&pacing = site.state.pacing, pull = ServePull(site)](const Call &) mutable {
    ++pacing.pullsAnswered[pacing.caller.index];
    pull.answer(pacing.caller);
  };
}

} // namespace shardc::runtime::comm

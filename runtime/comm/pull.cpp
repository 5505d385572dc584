// A request holds each set of ids. The reply holds the floats of each item, rows in the order
// asked. Items that fill whole cache lines come first.
#include "runtime/comm/comm_kernels.h"
#include "runtime/comm/route.h"
#include "runtime/simd/rows.h"

#include <llvm/ADT/STLExtras.h>

#include <numeric>
#include <optional>

namespace shardc::runtime::comm {

/// What the token of a pull points to.
using DealtSets = std::vector<DealtRows>;

static bool fillsCacheLines(const Route::Item &item) {
  constexpr int64_t kFloatsInALine = 16;
  return item.floatsOn(0, [](int) { return int64_t{1}; }) % kFloatsInALine == 0;
}

/// The items' indices.
static std::vector<size_t> orderOfReply(const Route &route) {
  std::vector<size_t> order(route.items.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_partition(order,
                                [&](size_t index) { return fillsCacheLines(route.items[index]); });
  return order;
}

Kernel pullStart(const KernelSite &site) {
  const Route route(site.op, ir::Direction::Receive);
  return [&channel = site.state.channel, route,
          sets = DealtSets(route.idSets)](const Call &call) mutable {
    for (const auto [index, set] : llvm::enumerate(sets))
      set.deal(call.operand(index).integers(), route.placements[index], route.servers);
    for (int server = 0; server < route.servers; ++server) {
      MessageWriter request(channel, integersFor(sets, server), 0);
      for (const DealtRows &set : sets)
        set.writeIds(server, request);
      request.send(Peer::server(server), route.edge);
    }
    call.result().data = &sets;
  };
}

namespace {

class PullWait {
public:
  explicit PullWait(const KernelSite &site)
      : channel_(&site.state.channel), route_(site.op, ir::Direction::Receive),
        order_(orderOfReply(route_)) {}

  void operator()(const Call &call) {
    for (int server = 0; server < route_.servers; ++server) {
      reply_.reset();
      reply_.emplace(*channel_, Peer::server(server), route_.replyEdge);
      unpack(call, server);
    }
  }

private:
  void unpack(const Call &call, int server) {
    const DealtSets &sets = *static_cast<const DealtSets *>(call.operand(0).data);
    const auto rowsOf = [&](int set) { return sets[set].countOn(server); };
    reply_->widen(*channel_, route_.wire, route_.floatsOn(server, rowsOf));
    // A value that is whole and as well aligned as the arena is used where it lies.
    bool staysInReply = route_.servers == 1;
    for (const size_t index : order_) {
      const Route::Item &item = route_.items[index];
      const llvm::ArrayRef<float> floats = reply_->take<float>(item.floatsOn(server, rowsOf));
      Tensor &value = call.result(index);
      if (staysInReply)
        value.data = const_cast<float *>(floats.data());
      else if (item.isTable())
        sets[item.idSet].scatter(server, floats.data(), value.width(), value.f32());
      else
        std::ranges::copy(floats, value.f32() + item.pieces[server].first);
      staysInReply = staysInReply && fillsCacheLines(item);
    }
    reply_->expectEnd();
  }

  Channel *channel_;
  Route route_;
  std::vector<size_t> order_;
  std::optional<MessageReader> reply_;
};

class ServePull {
public:
  explicit ServePull(const KernelSite &site)
      : channel_(&site.state.channel), server_(site.state.self.index),
        route_(site.op, ir::Direction::Receive), order_(orderOfReply(route_)),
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

    const auto rowsOf = [&](int set) { return std::ssize(ids_[set]); };
    MessageWriter reply(*channel_, 0, route_.floatsOn(server_, rowsOf));
    for (const size_t index : order_) {
      const Route::Item &item = route_.items[index];
      Shard *shard = shards_[index];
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
  int server_;
  Route route_;
  std::vector<size_t> order_;
  RowAccess access_;
  std::vector<Shard *> shards_;
  std::vector<llvm::ArrayRef<int64_t>> ids_;
  std::vector<int64_t> rows_;
};

} // namespace

Kernel pullWait(const KernelSite &site) { return PullWait(site); }

Kernel servePull(const KernelSite &site) { return ServePull(site); }

Kernel serveNextPull(const KernelSite &site) {
  return [&pacing = site.state.pacing, pull = ServePull(site)](const Call &) mutable {
    ++pacing.pullsAnswered[pacing.caller.index];
    pull.answer(pacing.caller);
  };
}

} // namespace shardc::runtime::comm

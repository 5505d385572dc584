// A request holds each set of ids. The reply holds the floats of each item, rows in the order
// asked. Items that fill whole cache lines come first. Large dense slices are a message of their
// own before the rows, which a server writes once for all trainers. The rows' marks, where a pull
// asks for them, are the last message.
#include "runtime/kernels/comm/comm_kernels.h"
#include "runtime/kernels/comm/route.h"
#include "runtime/simd/rows.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::runtime::comm {

/// What the token of a pull points to.
using PartitionedSets = std::vector<PartitionedRows>;

namespace {

struct ReplyPart {
  /// Indices into the route's.
  std::vector<size_t> items;
  bool hasRows = false;

  int64_t floatsOn(const Route &route, int server, Route::RowsOfSet rowsOf) const {
    int64_t floats = 0;
    for (const size_t index : items)
      floats += route.items[index].floatsOn(server, rowsOf);
    return floats;
  }
};

} // namespace

static bool fillsCacheLines(const Route::Item &item) {
  constexpr int64_t kFloatsInALine = 16;
  return item.floatsOn(0, [](int) { return int64_t{1}; }) % kFloatsInALine == 0;
}

/// The messages of one server's reply.
static std::vector<ReplyPart> partsOfReply(const Route &route, int server) {
  // Below this many floats, a copy for each trainer costs less than a further message.
  constexpr int64_t kFloatsWorthSharing = int64_t{1} << 16;
  const bool hasTwo =
      route.trainers > 1 && route.idSets > 0 && route.denseFloatsOn(server) >= kFloatsWorthSharing;
  std::vector<ReplyPart> parts(hasTwo ? 2 : 1);
  for (const auto [index, item] : llvm::enumerate(route.items)) {
    ReplyPart &part = item.isTable() ? parts.back() : parts.front();
    part.items.push_back(index);
    part.hasRows = item.isTable() || part.hasRows;
  }
  for (ReplyPart &part : parts)
    std::ranges::sort(part.items, {}, [&](size_t index) {
      return std::pair(!fillsCacheLines(route.items[index]), index);
    });
  return parts;
}

Kernel pullStart(const KernelSite &site) {
  const Route route(site.op, ir::Direction::Receive);
  return [&channel = site.state.channel, route,
          sets = PartitionedSets(route.idSets)](const Call &call) mutable {
    for (const auto [index, set] : llvm::enumerate(sets))
      set.partition(call.operand(index).integers(), route.placements[index], route.servers);
    for (int server = 0; server < route.servers; ++server) {
      MessageWriter request(channel, integersFor(sets, server), 0);
      for (const PartitionedRows &set : sets)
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
        marked_(markedItemsOf(site.op)) {
    for (int server = 0; server < route_.servers; ++server)
      parts_.push_back(partsOfReply(route_, server));
  }

  void operator()(const Call &call) {
    for (int server = 0; server < route_.servers; ++server) {
      lent_.clear();
      for (const ReplyPart &part : parts_[server])
        unpack(call, server, part);
      if (!marked_.empty())
        unpackMarks(call, server);
    }
  }

private:
  void unpack(const Call &call, int server, const ReplyPart &part) {
    const PartitionedSets &sets = *static_cast<const PartitionedSets *>(call.operand(0).data);
    const auto rowsOf = [&](int set) { return sets[set].countOn(server); };
    MessageReader reply(*channel_, Peer::server(server), route_.replyEdge);
    reply.widen(*channel_, route_.wire, part.floatsOn(route_, server, rowsOf));
    // A value that is whole and as well aligned as the arena is used where it lies.
    bool staysInReply = route_.servers == 1;
    for (const size_t index : part.items) {
      const Route::Item &item = route_.items[index];
      const llvm::ArrayRef<float> floats = reply.take<float>(item.floatsOn(server, rowsOf));
      Tensor &value = call.result(index);
      if (staysInReply)
        value.data = const_cast<float *>(floats.data());
      else if (item.isTable())
        sets[item.idSet].scatter(server, floats.data(), value.width(), value.f32());
      else
        std::ranges::copy(floats, value.f32() + item.slices[server].first);
      staysInReply = staysInReply && fillsCacheLines(item);
    }
    reply.expectEnd();
    reply.leaveWith(lent_);
  }

  void unpackMarks(const Call &call, int server) {
    const PartitionedSets &sets = *static_cast<const PartitionedSets *>(call.operand(0).data);
    MessageReader reply(*channel_, Peer::server(server), route_.replyEdge);
    for (const auto [index, item] : llvm::enumerate(marked_)) {
      const PartitionedRows &rows = sets[item.idSet];
      rows.scatter(server, reply.take<float>(rows.countOn(server)).data(), /*width=*/1,
                   call.result(route_.items.size() + index).f32());
    }
    reply.expectEnd();
  }

  Channel *channel_;
  Route route_;
  std::vector<ir::CommItem> marked_;
  /// For each server.
  std::vector<std::vector<ReplyPart>> parts_;
  std::vector<Payload> lent_;
};

class ServePull {
public:
  explicit ServePull(const KernelSite &site)
      : channel_(&site.state.channel), server_(site.state.self.index),
        route_(site.op, ir::Direction::Receive), parts_(partsOfReply(route_, server_)),
        messages_(parts_.size()), access_(rowAccessOf(site.op.program)), ids_(route_.idSets) {
    for (const Route::Item &item : route_.items)
      shards_.push_back(&site.state.parameters.at(item.parameter->name));
    for (const ir::CommItem &item : markedItemsOf(site.op))
      marked_.emplace_back(&site.state.parameters.at(item.parameter->name), item.idSet);
  }

  void answer(int firstTrainer, int trainers) {
    for (int trainer = firstTrainer; trainer < firstTrainer + trainers; ++trainer) {
      MessageReader request(*channel_, Peer::trainer(trainer), route_.edge);
      for (llvm::ArrayRef<int64_t> &ids : ids_)
        ids = request.takeIds();
      request.expectEnd();
      for (const auto [part, message] : llvm::zip(parts_, messages_))
        if (part.hasRows || trainer == firstTrainer)
          message = write(part);
      // Only now, so that the trainer wakes once.
      for (const Payload &message : messages_)
        channel_->send(Peer::trainer(trainer), route_.replyEdge, message.share());
      if (!marked_.empty())
        writeMarks().send(Peer::trainer(trainer), route_.replyEdge);
    }
    for (Payload &message : messages_)
      message = {};
  }

private:
  Payload write(const ReplyPart &part) {
    const auto rowsOf = [&](int set) { return std::ssize(ids_[set]); };
    MessageWriter reply(*channel_, 0, part.floatsOn(route_, server_, rowsOf));
    for (const size_t index : part.items) {
      const Route::Item &item = route_.items[index];
      Shard &shard = *shards_[index];
      auto *room = reply.claim<float>(item.floatsOn(server_, rowsOf));
      if (!item.isTable()) {
        std::copy_n(shard.row(0), shard.width(), room);
        continue;
      }
      shard.locate(ids_[item.idSet], access_, rows_);
      simd::gatherRows({.data = shard.row(0), .width = shard.width(), .stride = shard.rowStride()},
                       rows_, room);
    }
    return reply.release(route_.wire);
  }

  MessageWriter writeMarks() const {
    int64_t count = 0;
    for (const auto &[table, set] : marked_)
      count += std::ssize(ids_[set]);
    MessageWriter reply(*channel_, 0, count);
    for (const auto &[table, set] : marked_)
      table->markApplied(ids_[set], reply.claim<float>(std::ssize(ids_[set])));
    return reply;
  }

  Channel *channel_;
  int server_;
  Route route_;
  std::vector<ReplyPart> parts_;
  /// One for each part.
  std::vector<Payload> messages_;
  RowAccess access_;
  std::vector<Shard *> shards_;
  /// Each with its set of ids.
  std::vector<std::pair<const Shard *, int>> marked_;
  std::vector<llvm::ArrayRef<int64_t>> ids_;
  std::vector<int64_t> rows_;
};

} // namespace

Kernel pullWait(const KernelSite &site) { return PullWait(site); }

Kernel servePull(const KernelSite &site) {
  return [trainers = site.state.plan.cluster.trainers,
          pull = ServePull(site)](const Call &) mutable { pull.answer(0, trainers); };
}

Kernel serveNextPull(const KernelSite &site) {
  return [&comm = site.state.comm, pull = ServePull(site)](const Call &) mutable {
    ++comm.pullsAnswered[comm.caller.index];
    pull.answer(comm.caller.index, 1);
  };
}

} // namespace shardc::runtime::comm

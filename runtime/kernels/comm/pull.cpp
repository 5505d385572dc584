// A request holds each set of ids. The reply holds the floats of each item, rows in the order
// asked. Items that fill whole cache lines come first. Large dense slices are a message of their
// own before the rows, which a server writes once for all trainers. The rows' marks, where a pull
// asks for them, are the last message. A server with nothing for a trainer does not reply.
#include "runtime/executor/device.h"
#include "runtime/kernels/comm/comm_kernels.h"
#include "runtime/kernels/comm/route.h"
#include "runtime/kernels/common/row_list.h"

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

/// Server 0 always replies, since that holds a trainer back until the others have pushed, or in
/// `async` until it is within --max-staleness.
static bool replies(const Route &route, int server, Route::RowsOfSet rowsOf) {
  return server == 0 || route.floatsOn(server, rowsOf) > 0;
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
    const PartitionedSets &sets = *static_cast<const PartitionedSets *>(call.operand(0).data);
    // The server that was asked last tends to answer last, so this thread wakes only once.
    for (int server = route_.servers - 1; server >= 0; --server) {
      if (!replies(route_, server, [&](int set) { return sets[set].countOn(server); }))
        continue;
      lent_.clear();
      for (const ReplyPart &part : parts_[server])
        unpack(call, sets, server, part);
      if (!marked_.empty())
        unpackMarks(call, sets, server);
    }
  }

private:
  void unpack(const Call &call, const PartitionedSets &sets, int server, const ReplyPart &part) {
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

  void unpackMarks(const Call &call, const PartitionedSets &sets, int server) {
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

/// Answers a group of as many trainers as it has threads at a time. A trainer that was answered
/// sooner would take a core from those threads, if it is on this machine.
class ServePull {
public:
  ServePull(const KernelSite &site, int trainers)
      : channel_(&site.state.channel), pool_(&site.device.hostThreads()),
        server_(site.state.self.index), trainers_(trainers),
        route_(site.op, ir::Direction::Receive), parts_(partsOfReply(route_, server_)),
        access_(rowAccessOf(site.op.program)),
        ids_(std::min(trainers, pool_->threads()), IdSets(route_.idSets)) {
    for (const Route::Item &item : route_.items)
      shards_.push_back(&site.state.parameters.at(item.parameter->name));
    for (size_t member = 0; member < ids_.size(); ++member)
      for (const size_t index : parts_.back().items)
        if (route_.items[index].isTable())
          lists_.emplace_back(*shards_[index]);
    for (const ir::CommItem &item : markedItemsOf(site.op))
      marked_.emplace_back(&site.state.parameters.at(item.parameter->name), item.idSet);
  }

  void answer(int firstTrainer) {
    std::optional<Payload> forAll;
    for (int first = firstTrainer, end = first + trainers_, count = 0; first < end;
         first += count) {
      count = std::min(end - first, static_cast<int>(ids_.size()));
      receive(first, count);
      std::optional<MessageWriter> dense;
      if (first == firstTrainer && !parts_.front().hasRows)
        dense = layOut(parts_.front(), {});
      for (int member = 0; parts_.back().hasRows && member < count; ++member)
        replies_.push_back(layOut(parts_.back(), ids_[member]));
      fill();
      if (dense)
        forAll = dense->release(route_.wire);
      // The first trainer comes last, since it may take this thread's core as soon as it wakes.
      for (int member = count - 1; member >= 0; --member)
        send(Peer::trainer(first + member), member, forAll);
    }
    requests_.clear();
  }

private:
  using IdSets = std::vector<llvm::ArrayRef<int64_t>>;

  void receive(int first, int count) {
    requests_.clear();
    replies_.clear();
    denseRooms_.clear();
    rowRooms_.clear();
    for (int member = 0; member < count; ++member) {
      MessageReader &request =
          requests_.emplace_back(*channel_, Peer::trainer(first + member), route_.edge);
      for (llvm::ArrayRef<int64_t> &ids : ids_[member])
        ids = request.takeIds();
      request.expectEnd();
    }
  }

  /// Gives a message that `fill` will write.
  MessageWriter layOut(const ReplyPart &part, const IdSets &ids) {
    const auto rowsOf = [&](int set) { return std::ssize(ids[set]); };
    MessageWriter reply(*channel_, 0, part.floatsOn(route_, server_, rowsOf));
    for (const size_t index : part.items) {
      const Route::Item &item = route_.items[index];
      auto *room = reply.claim<float>(item.floatsOn(server_, rowsOf));
      if (item.isTable()) {
        lists_[rowRooms_.size()].reset(ids[item.idSet]);
        rowRooms_.push_back(room);
      } else {
        denseRooms_.emplace_back(shards_[index], room);
      }
    }
    return reply;
  }

  void fill() {
    const auto lists = llvm::MutableArrayRef(lists_).take_front(rowRooms_.size());
    RowList::locateAll(*pool_, lists, access_);
    int64_t cost = 0;
    for (const auto &[shard, room] : denseRooms_)
      cost += shard->width();
    for (const RowList &list : lists)
      cost += list.costAt(list.table().width());
    splitLoops(*pool_, cost, [&](LoopPart part) {
      for (const auto &[shard, room] : denseRooms_) {
        const LoopPart::Range range = part.ofFloats(shard->width());
        std::copy_n(shard->row(0) + range.begin, range.size(), room + range.begin);
      }
      // A thread serves one trainer, with which it may share a cache.
      const int64_t members = std::ssize(replies_);
      for (auto [index, list, room] : llvm::enumerate(lists, rowRooms_)) {
        const int64_t member = static_cast<int64_t>(index) * members / std::ssize(lists);
        list.gather(part.within(member, members), room);
      }
    });
  }

  void send(Peer trainer, int member, const std::optional<Payload> &forAll) {
    if (!replies(route_, server_, [&](int set) { return std::ssize(ids_[member][set]); }))
      return;
    // Narrowed before anything is sent, so that the trainer wakes once.
    Payload own = replies_.empty() ? Payload() : replies_[member].release(route_.wire);
    if (forAll)
      channel_->send(trainer, route_.replyEdge, forAll->share());
    if (!replies_.empty())
      channel_->send(trainer, route_.replyEdge, std::move(own));
    if (!marked_.empty())
      writeMarks(ids_[member]).send(trainer, route_.replyEdge);
  }

  MessageWriter writeMarks(const IdSets &ids) const {
    int64_t count = 0;
    for (const auto &[table, set] : marked_)
      count += std::ssize(ids[set]);
    MessageWriter reply(*channel_, 0, count);
    for (const auto &[table, set] : marked_)
      table->markApplied(ids[set], reply.claim<float>(std::ssize(ids[set])));
    return reply;
  }

  Channel *channel_;
  ThreadPool *pool_;
  int server_, trainers_;
  Route route_;
  std::vector<ReplyPart> parts_;
  RowAccess access_;
  std::vector<Shard *> shards_;
  /// Each with its set of ids.
  std::vector<std::pair<const Shard *, int>> marked_;

  /// For each member of the group.
  std::vector<MessageReader> requests_;
  std::vector<IdSets> ids_;
  std::vector<MessageWriter> replies_;
  /// For each member and table, the rows asked for and their place in the reply.
  std::vector<RowList> lists_;
  std::vector<float *> rowRooms_;
  std::vector<std::pair<const Shard *, float *>> denseRooms_;
};

} // namespace

Kernel pullWait(const KernelSite &site) { return PullWait(site); }

Kernel servePull(const KernelSite &site) {
  return [pull = ServePull(site, site.state.plan.cluster.trainers)](const Call &) mutable {
    pull.answer(0);
  };
}

Kernel serveNextPull(const KernelSite &site) {
  return [&comm = site.state.comm, pull = ServePull(site, /*trainers=*/1)](const Call &) mutable {
    ++comm.pullsAnswered[comm.caller.index];
    pull.answer(comm.caller.index);
  };
}

} // namespace shardc::runtime::comm

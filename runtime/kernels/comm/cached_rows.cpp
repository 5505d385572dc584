// How a trainer borrows rows of the servers' tables, and gives them back.
//
// A request holds, for each table, the ids that the cache lacks and then those that it has. The
// reply holds each table's ids that have rows, then all their optimizer state, then their weights.
// What is given back is each table's ids, and then their state.
#include "runtime/kernels/comm/comm_kernels.h"
#include "runtime/kernels/comm/route.h"
#include "runtime/simd/blend.h"

#include <llvm/ADT/STLExtras.h>

#include <numeric>

namespace shardc::runtime::comm {

namespace {

/// One table of an op, with some of its rows.
struct TableRows {
  Shard *shard = nullptr;
  ir::RowPartition placement;
  /// They lie in a message, or in `ownIds`.
  llvm::ArrayRef<int64_t> ids;
  std::vector<int64_t> ownIds, indices;

  int64_t count() const { return std::ssize(ids); }
  int64_t stateWidth() const { return shard->rowStride() - shard->width(); }
  simd::Rows weights() const {
    return {.data = shard->row(0), .width = shard->width(), .stride = shard->rowStride()};
  }
  simd::Rows state() const {
    return {.data = shard->row(0, 1), .width = stateWidth(), .stride = shard->rowStride()};
  }
};

using Tables = std::vector<TableRows>;

} // namespace

static Tables tablesOf(const Route &route, const CommKernelState &state) {
  Tables tables;
  for (const Route::Item &item : route.items)
    tables.push_back({.shard = &state.parameters.at(item.parameter->name),
                      .placement = route.placements[item.idSet]});
  return tables;
}

static int64_t weightFloatsOf(const Tables &tables) {
  int64_t floats = 0;
  for (const TableRows &table : tables)
    floats += table.count() * table.shard->width();
  return floats;
}

/// State counts among a message's integers, so that a 16-bit wire leaves it exact.
static int64_t wordsFor(int64_t floats) { return (floats + 1) / 2; }

static int64_t stateFloatsOf(const Tables &tables) {
  int64_t floats = 0;
  for (const TableRows &table : tables)
    floats += table.count() * table.stateWidth();
  return floats;
}

static float *claimState(MessageWriter &message, int64_t floats) {
  auto *state = message.claim<float>(2 * wordsFor(floats));
  std::fill(state + floats, state + 2 * wordsFor(floats), 0.0F);
  return state;
}

/// Sets the tables' ids, and gives their state.
static const float *readIdsAndState(MessageReader &message, Tables &tables) {
  for (TableRows &table : tables)
    table.ids = message.takeIds();
  return message.take<float>(2 * wordsFor(stateFloatsOf(tables))).data();
}

namespace {

class FetchRows {
public:
  explicit FetchRows(const KernelSite &site)
      : channel_(&site.state.channel), route_(site.op, ir::Direction::Receive),
        tables_(tablesOf(route_, site.state)), lists_(2 * tables_.size()),
        partitioned_(lists_.size()) {}

  void operator()(const Call &call) {
    for (size_t index = 0; index < tables_.size(); ++index)
      sortOut(index, call.operand(route_.items[index].idSet).integers());
    if (llvm::all_of(lists_, [](const std::vector<int64_t> &ids) { return ids.empty(); }))
      return;
    for (int server = 0; server < route_.servers; ++server) {
      MessageWriter request(*channel_, integersFor(partitioned_, server), 0);
      for (const PartitionedRows &rows : partitioned_)
        rows.writeIds(server, request);
      request.send(Peer::server(server), route_.edge);
    }
    for (int server = 0; server < route_.servers; ++server)
      takeReply({*channel_, Peer::server(server), route_.replyEdge});
  }

private:
  void sortOut(size_t index, llvm::ArrayRef<int64_t> ids) {
    TableRows &table = tables_[index];
    std::vector<int64_t> &lacking = lists_[2 * index], &held = lists_[2 * index + 1];
    lacking.clear();
    held.clear();
    table.shard->locate(ids, RowAccess::Peek, table.indices);
    // A table whose rows age must hear of every use, or its busiest rows would look the oldest.
    const ir::Parameter &parameter = table.shard->parameter();
    const bool ages = parameter.maxRows > 0 || parameter.expireAfter > 0;
    for (const auto [id, row] : llvm::zip(ids, table.indices))
      if (row == RowIndex::kAbsent)
        lacking.push_back(id);
      else if (ages)
        held.push_back(id);
    for (const size_t list : {2 * index, 2 * index + 1})
      partitioned_[list].partition(lists_[list], table.placement, route_.servers);
  }

  void takeReply(MessageReader reply) {
    const float *state = readIdsAndState(reply, tables_);
    reply.widen(*channel_, route_.wire, weightFloatsOf(tables_));
    const float *weights = reply.take<float>(weightFloatsOf(tables_)).data();
    reply.expectEnd();
    for (TableRows &table : tables_) {
      table.indices.resize(table.count());
      std::iota(table.indices.begin(), table.indices.end(), table.shard->rows());
      if (!table.shard->cache()->add(table.ids))
        throw reply.malformed();
      simd::scatterRows(weights, table.indices, table.weights());
      if (table.stateWidth() > 0)
        simd::scatterRows(state, table.indices, table.state());
      weights += table.count() * table.shard->width();
      state += table.count() * table.stateWidth();
    }
  }

  Channel *channel_;
  Route route_;
  Tables tables_;
  /// Two for each table, as in a request.
  std::vector<std::vector<int64_t>> lists_;
  std::vector<PartitionedRows> partitioned_;
};

} // namespace

Kernel fetchRows(const KernelSite &site) { return FetchRows(site); }

/// Leaves the table with those of the lacking ids that have rows.
static void lend(TableRows &table, MessageReader &request) {
  const llvm::ArrayRef<int64_t> lacking = request.takeIds();
  table.ownIds.assign(lacking.begin(), lacking.end());
  llvm::append_range(table.ownIds, request.takeIds());
  table.shard->locate(table.ownIds,
                      table.shard->parameter().frozen ? RowAccess::Peek : RowAccess::Update,
                      table.indices);
  size_t found = 0;
  for (size_t position = 0; position < lacking.size(); ++position)
    if (table.indices[position] != RowIndex::kAbsent) {
      table.ownIds[found] = lacking[position];
      table.indices[found++] = table.indices[position];
    }
  table.ids = llvm::ArrayRef(table.ownIds).take_front(found);
  table.indices.resize(found);
}

static MessageWriter writeRows(Channel &channel, const Tables &tables) {
  int64_t integers = wordsFor(stateFloatsOf(tables));
  for (const TableRows &table : tables)
    integers += 1 + table.count();
  MessageWriter message(channel, integers, weightFloatsOf(tables));
  for (const TableRows &table : tables)
    message.addIds(table.ids);
  float *state = claimState(message, stateFloatsOf(tables));
  for (const TableRows &table : tables) {
    if (table.stateWidth() > 0)
      simd::gatherRows(table.state(), table.indices, state);
    state += table.count() * table.stateWidth();
    simd::gatherRows(table.weights(), table.indices,
                     message.claim<float>(table.count() * table.shard->width()));
  }
  return message;
}

Kernel serveRows(const KernelSite &site) {
  const Route route(site.op, ir::Direction::Receive);
  return [&state = site.state, route, tables = tablesOf(route, site.state)](const Call &) mutable {
    MessageReader request(state.channel, state.comm.caller, route.edge);
    for (TableRows &table : tables)
      lend(table, request);
    request.expectEnd();
    writeRows(state.channel, tables).send(state.comm.caller, route.replyEdge, route.wire);
  };
}

namespace {

class ReturnRows {
public:
  explicit ReturnRows(const KernelSite &site)
      : channel_(&site.state.channel), route_(site.op, ir::Direction::Receive),
        tables_(tablesOf(route_, site.state)), partitioned_(tables_.size()) {}

  void operator()(const Call &) {
    if (llvm::any_of(tables_, [](const TableRows &table) { return table.stateWidth() > 0; })) {
      for (const auto [table, rows] : llvm::zip(tables_, partitioned_))
        rows.partition(table.stateWidth() > 0 ? table.shard->cache()->ids()
                                              : llvm::ArrayRef<int64_t>(),
                       table.placement, route_.servers);
      for (int server = 0; server < route_.servers; ++server)
        writeState(server).send(Peer::server(server), route_.edge);
      for (int server = 0; server < route_.servers; ++server)
        MessageReader(*channel_, Peer::server(server), route_.replyEdge).expectEnd();
    }
    for (const TableRows &table : tables_)
      table.shard->cache()->clear();
  }

private:
  MessageWriter writeState(int server) const {
    int64_t floats = 0;
    for (const auto [table, rows] : llvm::zip(tables_, partitioned_))
      floats += rows.countOn(server) * table.stateWidth();
    MessageWriter message(*channel_, integersFor(partitioned_, server) + wordsFor(floats), 0);
    for (const PartitionedRows &rows : partitioned_)
      rows.writeIds(server, message);
    float *state = claimState(message, floats);
    for (const auto [table, rows] : llvm::zip(tables_, partitioned_)) {
      rows.gather(server, table.state(), state);
      state += rows.countOn(server) * table.stateWidth();
    }
    return message;
  }

  Channel *channel_;
  Route route_;
  Tables tables_;
  std::vector<PartitionedRows> partitioned_;
};

} // namespace

Kernel returnRows(const KernelSite &site) { return ReturnRows(site); }

// A mix stays between its two values, where a stale delta could take a sum of squares below zero.
Kernel mixState(const KernelSite &site) {
  const Route route(site.op, ir::Direction::Receive);
  return [&state = site.state, route, tables = tablesOf(route, site.state)](const Call &) mutable {
    MessageReader message(state.channel, state.comm.caller, route.edge);
    const float *theirs = readIdsAndState(message, tables);
    message.expectEnd();
    const float share = 1 / static_cast<float>(route.trainers);
    for (TableRows &table : tables) {
      table.shard->locate(table.ids, RowAccess::Peek, table.indices);
      if (table.stateWidth() > 0)
        simd::blendRows(theirs, table.indices, table.state(), 1 - share, share);
      theirs += table.count() * table.stateWidth();
    }
    sendText(state.channel, state.comm.caller, route.replyEdge, "");
  };
}

} // namespace shardc::runtime::comm

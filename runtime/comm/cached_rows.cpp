// How a trainer borrows rows of the servers' tables, and gives them back.
//
// A request holds, for each table, the ids that the cache lacks and then those that it has. The
// reply holds each table's ids that have rows, then all their optimizer state, then their weights.
// What is given back is each table's ids, and then their state.
#include "runtime/comm/comm_kernels.h"
#include "runtime/comm/route.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace shardc::runtime::comm {

namespace {

/// One table of an op, with some of its rows.
struct TableRows {
  Shard *shard = nullptr;
  ir::RowPlacement placement;
  std::vector<int64_t> ids, indices;

  int64_t count() const { return std::ssize(ids); }
  int64_t stateWidth() const { return shard->rowStride() - shard->width(); }
  float *stateOf(int64_t index) const { return shard->row(index) + shard->width(); }
};

using Tables = std::vector<TableRows>;

} // namespace

static Tables tablesOf(const Route &route, RoleState &state) {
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
static int64_t stateWordsOf(const Tables &tables) {
  int64_t floats = 0;
  for (const TableRows &table : tables)
    floats += table.count() * table.stateWidth();
  return (floats + 1) / 2;
}

static MessageWriter writeIdsAndState(Channel &channel, const Tables &tables, int64_t floats) {
  const int64_t words = stateWordsOf(tables);
  int64_t integers = words;
  for (const TableRows &table : tables)
    integers += 1 + table.count();
  MessageWriter message(channel, integers, floats);
  for (const TableRows &table : tables) {
    *message.claim<int64_t>(1) = table.count();
    std::ranges::copy(table.ids, message.claim<int64_t>(table.count()));
  }
  auto *out = message.claim<float>(2 * words);
  float *end = out + 2 * words;
  for (const TableRows &table : tables)
    for (const int64_t index : table.indices)
      out = std::copy_n(table.stateOf(index), table.stateWidth(), out);
  std::fill(out, end, 0.0F);
  return message;
}

/// Sets the tables' ids, and gives their state.
static const float *readIdsAndState(MessageReader &message, Tables &tables) {
  for (TableRows &table : tables) {
    const llvm::ArrayRef<int64_t> ids = message.takeIds();
    table.ids.assign(ids.begin(), ids.end());
  }
  return message.take<float>(2 * stateWordsOf(tables)).data();
}

namespace {

class FetchRows {
public:
  explicit FetchRows(const KernelSite &site)
      : channel_(&site.state.channel), route_(site.op, ir::Direction::Receive),
        tables_(tablesOf(route_, site.state)), lists_(2 * tables_.size()), dealt_(lists_.size()) {}

  void operator()(const Call &call) {
    for (size_t index = 0; index < tables_.size(); ++index)
      sortOut(index, call.operand(route_.items[index].idSet).integers());
    if (llvm::all_of(lists_, [](const std::vector<int64_t> &ids) { return ids.empty(); }))
      return;
    for (int server = 0; server < route_.servers; ++server) {
      MessageWriter request(*channel_, integersFor(dealt_, server), 0);
      for (const DealtRows &rows : dealt_)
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
    // A table that evicts must hear of every use, or its busiest rows would look the oldest.
    const bool evicts = table.shard->parameter().maxRows > 0;
    for (const auto [id, row] : llvm::zip(ids, table.indices))
      if (row == RowIndex::kAbsent)
        lacking.push_back(id);
      else if (evicts)
        held.push_back(id);
    for (const size_t list : {2 * index, 2 * index + 1})
      dealt_[list].deal(lists_[list], table.placement, route_.servers);
  }

  void takeReply(MessageReader reply) {
    const float *state = readIdsAndState(reply, tables_);
    reply.widen(*channel_, route_.wire, weightFloatsOf(tables_));
    const float *weights = reply.take<float>(weightFloatsOf(tables_)).data();
    reply.expectEnd();
    for (const TableRows &table : tables_)
      for (const int64_t id : table.ids) {
        HashedRows &cache = *table.shard->hashed();
        if (cache.index().find(id) != RowIndex::kAbsent)
          throw reply.malformed();
        const int64_t index = cache.add(id);
        std::copy_n(weights, table.shard->width(), table.shard->row(index));
        std::copy_n(state, table.stateWidth(), table.stateOf(index));
        weights += table.shard->width();
        state += table.stateWidth();
      }
  }

  Channel *channel_;
  Route route_;
  Tables tables_;
  /// Two for each table, as in a request.
  std::vector<std::vector<int64_t>> lists_;
  std::vector<DealtRows> dealt_;
};

} // namespace

Kernel fetchRows(const KernelSite &site) { return FetchRows(site); }

/// Leaves the table with those of the lacking ids that have rows.
static void lend(TableRows &table, MessageReader &request) {
  const llvm::ArrayRef<int64_t> lacking = request.takeIds();
  table.ids.assign(lacking.begin(), lacking.end());
  llvm::append_range(table.ids, request.takeIds());
  table.shard->locate(table.ids,
                      table.shard->parameter().frozen ? RowAccess::Peek : RowAccess::Update,
                      table.indices);
  size_t found = 0;
  for (size_t position = 0; position < lacking.size(); ++position)
    if (table.indices[position] != RowIndex::kAbsent) {
      table.ids[found] = table.ids[position];
      table.indices[found++] = table.indices[position];
    }
  table.ids.resize(found);
  table.indices.resize(found);
}

Kernel serveRows(const KernelSite &site) {
  const Route route(site.op, ir::Direction::Receive);
  return [&state = site.state, route, tables = tablesOf(route, site.state)](const Call &) mutable {
    MessageReader request(state.channel, state.pacing.caller, route.edge);
    for (TableRows &table : tables)
      lend(table, request);
    request.expectEnd();
    MessageWriter reply = writeIdsAndState(state.channel, tables, weightFloatsOf(tables));
    for (const TableRows &table : tables)
      for (const int64_t index : table.indices)
        std::copy_n(table.shard->row(index), table.shard->width(),
                    reply.claim<float>(table.shard->width()));
    reply.send(state.pacing.caller, route.replyEdge, route.wire);
  };
}

/// The cached rows that have state, for each server.
static std::vector<Tables> dealCachedRows(const Tables &tables, int servers) {
  std::vector<Tables> dealt(servers, tables);
  for (size_t index = 0; index < tables.size(); ++index)
    if (const TableRows &table = tables[index]; table.stateWidth() > 0)
      table.shard->hashed()->index().forEachSortedRun([&](llvm::ArrayRef<IndexedRow> run) {
        for (const IndexedRow &row : run) {
          const auto id = static_cast<int64_t>(row.id());
          TableRows &part = dealt[table.placement.serverOf(id, servers)][index];
          part.ids.push_back(id);
          part.indices.push_back(row.index());
        }
      });
  return dealt;
}

Kernel returnRows(const KernelSite &site) {
  const Route route(site.op, ir::Direction::Receive);
  return
      [&channel = site.state.channel, route, tables = tablesOf(route, site.state)](const Call &) {
        if (llvm::any_of(tables, [](const TableRows &table) { return table.stateWidth() > 0; })) {
          const std::vector<Tables> dealt = dealCachedRows(tables, route.servers);
          for (int server = 0; server < route.servers; ++server)
            writeIdsAndState(channel, dealt[server], 0).send(Peer::server(server), route.edge);
          for (int server = 0; server < route.servers; ++server)
            MessageReader(channel, Peer::server(server), route.replyEdge).expectEnd();
        }
        for (const TableRows &table : tables)
          table.shard->hashed()->clear();
      };
}

// A mix stays between its two values, where a stale delta could take a sum of squares below zero.
Kernel mixState(const KernelSite &site) {
  const Route route(site.op, ir::Direction::Receive);
  return [&state = site.state, route, tables = tablesOf(route, site.state)](const Call &) mutable {
    MessageReader message(state.channel, state.pacing.caller, route.edge);
    const float *theirs = readIdsAndState(message, tables);
    message.expectEnd();
    const float share = 1 / static_cast<float>(route.trainers);
    for (TableRows &table : tables) {
      table.shard->locate(table.ids, RowAccess::Peek, table.indices);
      for (const int64_t index : table.indices) {
        float *ours = table.stateOf(index);
        if (index != RowIndex::kAbsent)
          std::transform(ours, ours + table.stateWidth(), theirs, ours,
                         [share](float a, float b) { return std::lerp(a, b, share); });
        theirs += table.stateWidth();
      }
    }
    sendText(state.channel, state.pacing.caller, route.replyEdge, "");
  };
}

} // namespace shardc::runtime::comm

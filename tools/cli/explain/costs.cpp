#include "tools/cli/explain/costs.h"

#include "ir/core/op_def.h"
#include "ir/core/placement.h"
#include "ir/ops/communication.h"
#include "ir/support/text.h"
#include "runtime/roles/role_process.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

namespace shardc::tools {

using namespace ir;
using runtime::Peer;

static int64_t heightOf(const Parameter &table) {
  return table.isHashed ? kMaxElements : table.rows();
}

RowsRead rowsRead(const Module &plan, const std::vector<DistinctIdList> &lists) {
  RowsRead rows;
  for (const DistinctIdList &list : lists)
    for (const std::string &table : list.tables)
      rows.try_emplace(
          table, std::min(static_cast<double>(list.count) * std::max(plan.cluster.geoSteps, 1),
                          static_cast<double>(heightOf(plan.parameter(table)))));
  return rows;
}

int64_t expectedRowsOf(const Parameter &table) {
  return table.maxRows > 0 ? table.maxRows : std::ssize(table.initialIds.as<uint64_t>());
}

/// Adds what one of `owners` processes holds of a hashed table.
static void addHashed(const Parameter &table, int owner, int owners, Footprint &footprint) {
  const int shards = rowPartitionOf(table).virtualShards,
            own = (shards - owner + owners - 1) / owners;
  const auto shareOf = [&](int64_t all) {
    return all / shards * own + all % shards * own / shards;
  };
  const int64_t rows = shareOf(expectedRowsOf(table));
  footprint.held += runtime::Shard::bytesFor(table, {.count = rows});
  // Every row has had a counter, so a full table has all of those too.
  const int64_t counters =
      table.maxRows > 0 ? shareOf(runtime::HashedRows::mostCounters(table)) : 0;
  footprint.index += runtime::HashedRows::bookkeepingBytes(table, rows, counters);
  footprint.grows |= table.maxRows == 0;
}

Footprint footprintOf(const Module &plan, const RowsRead &read, Peer process) {
  const bool isServer = process.role == Role::Server;
  const ServedParameters served(plan);
  Footprint footprint;
  for (const std::string &name : runtime::parametersOn(plan, process)) {
    const Parameter &parameter = plan.parameter(name);
    if (served.isOnlyCached(process.role, parameter))
      footprint.held +=
          runtime::Shard::bytesFor(parameter, {.count = static_cast<int64_t>(read.lookup(name))});
    else if (parameter.isHashed)
      addHashed(parameter, isServer ? process.index : 0, isServer ? plan.cluster.servers : 1,
                footprint);
    else
      footprint.held += runtime::Shard::bytesFor(
          parameter, isServer ? served.sliceOn(name, process.index) : wholeSlice(parameter));
  }
  for (const Program &program : plan.programs)
    if (&program == plan.findProgram(process.role, program.phase, process.index))
      footprint.arena =
          std::accumulate(program.buffers.begin(), program.buffers.end(), footprint.arena);
  return footprint;
}

static void addTablesRead(const OpView &op, std::map<std::string, DistinctIdList> &lists) {
  const auto add = [&](const Parameter &table, const Type &rows) {
    const Dim &count = rows.shape.front();
    const DistinctIdList first{.symbol = count.symbol,
                               .count = std::min(op.module.bound(count), heightOf(table))};
    lists.try_emplace(count.symbol, first).first->second.tables.push_back(table.name);
  };
  if (op.op.is("read_rows"))
    add(op.parameter(op.get<std::string>("parameter")), op.result());
  if (op.op.is("pull_wait"))
    for (const auto [index, item] : llvm::enumerate(itemsOf(op, Direction::Receive)))
      if (item.idSet != kNoIdSet)
        add(*item.parameter, op.result(index));
}

/// The sizes of lists that follow from the batch alone. That of a ragged input is only a guess.
static std::set<std::string> firmSizesIn(const Module &plan) {
  std::set<std::string> sizes;
  for (const Program &program : plan.programs)
    for (const Op &op : program.ops)
      if (op.is("distinct_ids") && llvm::all_of(op.operands, [&](ValueId ids) {
            return product(program.typeOf(ids).shape).value_or(Dim()).symbol == kBatchSymbol;
          }))
        sizes.insert(op.get<std::string>("count"));
  return sizes;
}

std::vector<DistinctIdList> idListsOf(const Module &plan, const std::vector<int64_t> &counts) {
  std::map<std::string, DistinctIdList> bySymbol;
  for (const Program &program : plan.programs)
    if (program.role == Role::Trainer && program.phase == phase::kStep)
      for (const Op &op : program.ops)
        addTablesRead({.module = plan, .program = program, .op = op}, bySymbol);
  std::vector<DistinctIdList> lists;
  llvm::append_range(lists, llvm::make_second_range(bySymbol));
  // The same order in every mode.
  for (DistinctIdList &list : lists)
    std::ranges::sort(list.tables);
  std::ranges::sort(lists, {}, &DistinctIdList::tables);
  if (counts.empty())
    return lists;
  if (lists.empty() || (counts.size() != 1 && counts.size() != lists.size()))
    throw badInput("--distinct-ids", "this has {}, but the model has {} of ids",
                   counted(std::ssize(counts), "number"), counted(std::ssize(lists), "list"))
        .fix("leave it out to see the lists; then give one number for all, or one for each");
  const std::set<std::string> firm = firmSizesIn(plan);
  for (const auto [index, list] : llvm::enumerate(lists))
    list.count = std::min(
        counts[index % counts.size()],
        firm.contains(list.symbol) ? list.count : heightOf(plan.parameter(list.tables.front())));
  return lists;
}

} // namespace shardc::tools

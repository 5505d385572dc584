#include "passes/analysis/memory_cost.h"

#include "ir/core/placement.h"
#include "ir/core/storage_size.h"

#include <algorithm>
#include <numeric>
#include <set>

namespace shardc::passes {

using namespace ir;

static int64_t expectedRowsOf(const Parameter &table) {
  return table.maxRows > 0 ? table.maxRows : std::ssize(table.initialIds.as<uint64_t>());
}

Footprint footprintOfPartition(const Parameter &table, int owner, int owners) {
  if (!table.isHashed)
    return {.held = storedBytes(table, rowsOwnedBy(table, owner, owners).count)};
  const int shards = rowPartitionOf(table).virtualShards,
            own = (shards - owner + owners - 1) / owners;
  const auto partOf = [&](int64_t all) { return all / shards * own + all % shards * own / shards; };
  const int64_t rows = partOf(expectedRowsOf(table));
  // Every row has had a counter, so a full table has all of those too.
  const int64_t counters = table.maxRows > 0 ? partOf(mostAdmissionCounters(table)) : 0;
  return {.held = storedBytes(table, rows),
          .index = bookkeepingBytes(table, rows, counters),
          .grows = table.maxRows == 0};
}

Footprint footprintOf(const Module &plan, const RowsRead &read, Process process) {
  const bool isServer = process.role == Role::Server;
  const ServedParameters served(plan);
  const std::set<std::string> sharded = shardedTablesOf(plan);
  Footprint footprint;
  for (const std::string &name : parametersHeldBy(plan, process.role, process.index)) {
    const Parameter &parameter = plan.parameter(name);
    if (served.isOnlyCached(process.role, parameter)) {
      footprint.held += storedBytes(parameter, static_cast<int64_t>(read.lookup(name)));
    } else if (!parameter.isTable) {
      footprint.held += storedBytes(
          parameter,
          (isServer ? served.sliceOn(name, process.index) : wholeSlice(parameter)).count);
    } else {
      const Footprint part =
          isServer || sharded.contains(name)
              ? footprintOfPartition(parameter, process.index, plan.cluster.count(process.role))
              : footprintOfPartition(parameter, 0, 1);
      footprint.held += part.held;
      footprint.index += part.index;
      footprint.grows |= part.grows;
    }
  }
  for (const Program &program : plan.programs)
    if (&program == plan.findProgram(process.role, program.phase, process.index))
      footprint.arena =
          std::accumulate(program.buffers.begin(), program.buffers.end(), footprint.arena);
  return footprint;
}

ModelSize modelSizeOf(const Module &plan) {
  ModelSize size;
  std::set<std::string_view> replicated;
  if (plan.job)
    for (const TableSpec &table : plan.job->tables)
      if (table.placement == Placement::Replicated)
        replicated.insert(table.name);
  for (const Parameter &parameter : plan.parameters) {
    size.hasTables |= parameter.isTable;
    if (parameter.isTable && replicated.contains(parameter.name))
      continue;
    const int64_t units =
        parameter.isHashed ? expectedRowsOf(parameter) : wholeSlice(parameter).count;
    if (parameter.isHashed)
      size.tables +=
          bookkeepingBytes(parameter, units, std::min(units, mostAdmissionCounters(parameter)));
    (parameter.isTable ? size.tables : size.dense) += storedBytes(parameter, units);
    if (parameter.isHashed && parameter.maxRows == 0)
      size.growing = parameter.name;
  }
  return size;
}

TableGrowth growthOf(const Parameter &table) {
  // The index grows in steps, so its bytes for each row are taken from one large size.
  constexpr int64_t kManyRows = 100'000'000;
  const int64_t index = bookkeepingBytes(table, kManyRows, 0);
  return {.heldPerRow = storedBytes(table, 1),
          .indexPerRow = index / kManyRows,
          .counters = bookkeepingBytes(table, kManyRows, mostAdmissionCounters(table)) - index};
}

} // namespace shardc::passes

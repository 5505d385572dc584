#include "runtime/roles/table_rows.h"

#include "ir/core/placement.h"
#include "runtime/net/wait_check.h"
#include "runtime/roles/role_process.h"

#include <set>

namespace shardc::runtime {

/// Of several trainers that hold a copy of a table, the first counts it.
static std::vector<Peer> countersOf(const ir::Module &plan, const ir::ServedParameters &served,
                                    const std::string &table, bool isSharded) {
  const ir::Role role = served.contains(table) ? ir::Role::Server : ir::Role::Trainer;
  std::vector<Peer> counters;
  for (int index = 0; index < plan.cluster.count(role); ++index)
    if (role == ir::Role::Server || isSharded ||
        (counters.empty() && parametersHeldBy(plan, role, index).contains(table)))
      counters.push_back({.role = role, .index = index});
  return counters;
}

TableRows::TableRows(RoleState &state, TrainingLog &log, KeepAlive &keepAlive)
    : state_(state), control_(controlOf(state)), log_(log), keepAlive_(keepAlive) {
  const ir::ServedParameters served(state.plan);
  const std::set<std::string> sharded = shardedTablesOf(state.plan);
  std::set<Peer> others;
  for (const ir::Parameter &table : state.plan.parameters) {
    if (!table.isHashed) {
      if (table.isTable)
        fixedRows_[table.name] = static_cast<double>(table.rows());
      continue;
    }
    for (const Peer counter :
         countersOf(state.plan, served, table.name, sharded.contains(table.name)))
      if (counter == state.self)
        own_.push_back(table.name);
      else
        others.insert(counter);
  }
  holders_.assign(others.begin(), others.end());
}

void countRowsAsAsked(const RoleState &state) {
  const Control link = controlOf(state);
  link.receive(control::kCountRows);
  NamedNumbers rows;
  for (const Shard *shard : state.parameters.all())
    if (shard->hashed() != nullptr)
      rows[shard->parameter().name] = static_cast<double>(shard->slice().count);
  link.reply(control::kCountRows, rows);
}

void TableRows::count(int64_t step) {
  NamedNumbers rows;
  for (const std::string &table : own_)
    rows[table] = static_cast<double>(state_.parameters.at(table).slice().count);
  if (state_.self != kChief) {
    if (!rows.empty())
      control_.reply(control::kCountRows, rows);
    return;
  }
  // A server takes trainer 0's messages in order, so in `sync` it counts between the same steps.
  for (const Peer holder : holders_)
    if (holder.role == ir::Role::Server)
      control_.send(control::kCountRows, holder, {});
  rows.insert(fixedRows_.begin(), fixedRows_.end());
  incomplete_.push_back({.step = step, .rows = std::move(rows)});
}

void TableRows::logArrived(bool waits) {
  constexpr control::Notice<NamedNumbers> kAnswer{control::kCountRows.edge,
                                                  control::kCountRows.party};
  const WaitCheck none;
  for (; !incomplete_.empty(); incomplete_.pop_front()) {
    Count &oldest = incomplete_.front();
    for (; oldest.answers < holders_.size(); ++oldest.answers) {
      const Peer holder = holders_[oldest.answers];
      if (!waits && !state_.channel.hasArrived(holder, kAnswer.edge))
        return;
      for (const auto &[table, rows] : control_.receive(kAnswer, holder))
        oldest.rows[table] += rows;
    }
    keepAlive_.during([&] { log_.addTableRows(oldest.step, oldest.rows); });
  }
}

} // namespace shardc::runtime

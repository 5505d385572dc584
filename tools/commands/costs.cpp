#include "tools/commands/costs.h"

#include "ir/core/op_def.h"
#include "ir/core/placement.h"
#include "ir/ops/communication.h"
#include "ir/support/text.h"
#include "runtime/roles/role_process.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <numeric>

namespace shardc::tools {

using namespace ir;
using runtime::Peer;

static int64_t heightOf(const Parameter &table) {
  return table.isHashed ? kMaxElements : table.rows();
}

double rowsRead(const Module &plan, const std::vector<DistinctIdList> &lists,
                const Parameter &table) {
  const auto list = llvm::find_if(lists, [&](const DistinctIdList &each) {
    return llvm::is_contained(each.tables, table.name);
  });
  const double each = list == lists.end() ? 0 : static_cast<double>(list->count);
  return std::min(each * std::max(plan.cluster.geoSteps, 1), static_cast<double>(heightOf(table)));
}

Footprint footprintOf(const Module &plan, const std::vector<DistinctIdList> &lists, Peer process) {
  const bool isServer = process.role == Role::Server;
  Footprint footprint;
  for (const std::string &name : runtime::parametersOn(plan, process)) {
    const Parameter &parameter = plan.parameter(name);
    Piece piece = isServer ? pieceOn(plan, name, process.index) : wholePiece(parameter);
    if (isOnlyCached(plan, process.role, parameter)) {
      piece.count = static_cast<int64_t>(rowsRead(plan, lists, parameter));
    } else if (parameter.isHashed) {
      piece.count = parameter.maxRows / (isServer ? plan.cluster.servers : 1);
      footprint.grows |= parameter.maxRows == 0;
    }
    footprint.held += runtime::Shard::bytesFor(parameter, piece);
  }
  for (const Program &program : plan.programs)
    if (&program == plan.findProgram(process.role, program.phase, process.index))
      footprint.arena =
          std::accumulate(program.buffers.begin(), program.buffers.end(), footprint.arena);
  return footprint;
}

static void addTablesRead(const OpView &op, std::vector<DistinctIdList> &lists) {
  const auto add = [&](const Parameter &table, const Type &rows) {
    const Dim &count = rows.shape.front();
    auto list = std::ranges::find(lists, count.symbol, &DistinctIdList::symbol);
    if (list == lists.end())
      list = lists.insert(list, {.symbol = count.symbol,
                                 .count = std::min(op.module.bound(count), heightOf(table))});
    list->tables.push_back(table.name);
  };
  if (op.op.is("read_rows"))
    add(op.parameter(op.get<std::string>("parameter")), op.result());
  if (op.op.is("pull_wait"))
    for (const auto [index, item] : llvm::enumerate(cargoOf(op, Direction::Receive)))
      if (item.idSet != kNoIdSet)
        add(*item.parameter, op.result(index));
}

/// Whether the size follows from the batch alone. That of a ragged input is only a guess.
static bool hasFirmBound(const Module &plan, const DistinctIdList &list) {
  for (const Program &program : plan.programs)
    for (const Op &op : program.ops)
      if (op.is("distinct_ids") && op.get<std::string>("count") == list.symbol)
        return llvm::all_of(op.operands, [&](ValueId ids) {
          return product(program.typeOf(ids).shape).value_or(Dim()).symbol == kBatchSymbol;
        });
  return false;
}

std::vector<DistinctIdList> idListsOf(const Module &plan, const std::vector<int64_t> &counts) {
  std::vector<DistinctIdList> lists;
  for (const Program &program : plan.programs)
    if (program.role == Role::Trainer && program.phase == phase::kStep)
      for (const Op &op : program.ops)
        addTablesRead({.module = plan, .program = program, .op = op}, lists);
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
  for (const auto [index, list] : llvm::enumerate(lists))
    list.count = std::min(counts[index % counts.size()],
                          hasFirmBound(plan, list) ? list.count
                                                   : heightOf(plan.parameter(list.tables.front())));
  return lists;
}

} // namespace shardc::tools

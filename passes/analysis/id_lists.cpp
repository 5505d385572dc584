#include "passes/analysis/id_lists.h"

#include "ir/core/op_def.h"
#include "ir/ops/communication.h"
#include "ir/support/text.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <map>
#include <set>

namespace shardc::passes {

using namespace ir;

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

/// By the length of a list of the rows that a trainer owns, the type of the list that it asks for.
using AskingLists = std::map<std::string, Type>;

static AskingLists askingListsOf(const Program &program) {
  std::map<ValueId, ValueId> asking;
  AskingLists lists;
  for (const Op &op : program.ops)
    if (op.is("exchange_ids"))
      for (const auto [own, asked] : llvm::zip(op.operands, llvm::drop_begin(op.results)))
        asking[asked] = own;
    else if (op.is("distinct_ids") && asking.contains(op.operands.front()))
      lists[op.get<std::string>("count")] = program.typeOf(asking.at(op.operands.front()));
  return lists;
}

static void addTablesRead(const OpView &op, const AskingLists &asking,
                          std::map<std::string, DistinctIdList> &lists) {
  const auto add = [&](const Parameter &table, const Type &rows) {
    const Dim &count = rows.shape.front();
    const DistinctIdList first{.symbol = count.symbol,
                               .count = std::min(op.module.bound(count), heightOf(table))};
    lists.try_emplace(count.symbol, first).first->second.tables.push_back(table.name);
  };
  if (op.op.is("read_rows")) {
    const auto own = asking.find(op.result().shape.front().symbol);
    add(op.parameter(op.get<std::string>("parameter")),
        own == asking.end() ? op.result() : own->second);
  }
  if (op.op.is("pull_wait"))
    for (const auto [index, item] : llvm::enumerate(itemsOf(op, Direction::Receive)))
      if (item.idSet != kNoIdSet)
        add(*item.parameter, op.result(index));
}

/// The sizes of lists that follow from the batch alone. A ragged input's size is only a guess.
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
    if (program.role == Role::Trainer && program.phase == phase::kStep) {
      const AskingLists asking = askingListsOf(program);
      for (const Op &op : program.ops)
        addTablesRead({.module = plan, .program = program, .op = op}, asking, bySymbol);
    }
  std::vector<DistinctIdList> lists;
  llvm::append_range(lists, llvm::make_second_range(bySymbol));
  // Sorting gives the same order in every mode.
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

} // namespace shardc::passes

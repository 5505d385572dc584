#include "passes/distribute/row_exchange.h"

#include "ir/core/dataflow.h"
#include "ir/core/id_reading.h"
#include "ir/core/op_def.h"
#include "ir/core/placement.h"

#include <llvm/ADT/STLExtras.h>

#include <utility>

namespace shardc::passes {

using namespace ir;

/// Takes the reads of sharded tables out of the program.
static std::vector<Op> extractShardedReads(const Module &module, Program &program) {
  const std::set<std::string> sharded = shardedTablesOf(module);
  std::set<std::string> seen;
  std::vector<Op> reads;
  for (Op &op : std::exchange(program.ops, {})) {
    const std::string name =
        op.def->effect == Effect::ReadsParameters ? op.get<std::string>("parameter") : "";
    if (sharded.contains(name) && (!op.is("read_rows") || !seen.insert(name).second))
      throw lacks(module, fmt::format("a single read of the rows of '{}'", name), "dedup-ids");
    (sharded.contains(name) ? reads : program.ops).push_back(std::move(op));
  }
  return reads;
}

/// Each owner's rows then lie together, so that they travel with no gather on either side.
static void groupByOwner(const Module &module, Program &program, const Values &lists) {
  const std::set<ValueId> wanted(lists.begin(), lists.end());
  for (Op &op : program.ops)
    if (op.is("distinct_ids") && wanted.contains(op.results.front()))
      op.attributes["owners"] = int64_t{module.cluster.trainers};
}

static std::vector<AskedRows> exchangeIds(Module &module, Builder &b, const Values &lists,
                                          const Strings &tables) {
  const int trainers = module.cluster.trainers;
  Strings sizes, counts;
  for (const auto [rows, name] : llvm::zip(lists, tables)) {
    const Parameter &table = module.parameter(name);
    const int64_t owned = table.isHashed ? kMaxElements : rowsOwnedBy(table, 0, trainers).count;
    // On average an owner is asked for as many rows as it asks for.
    const int64_t asked = std::min(module.bound(b.shapeOf(rows).front()), owned * trainers);
    sizes.push_back(module.addSymbol("A", asked));
    counts.push_back(module.addSymbol("R", std::min(asked, owned)));
  }
  const Values results =
      b.addOp("exchange_ids", lists,
              {{"edge", b.program().phase + ".ids"}, {"parameters", tables}, {"sizes", sizes}});
  b.rename(results.front(), "exchange");
  std::vector<AskedRows> asked;
  for (const auto [ids, table, count] : llvm::zip(llvm::drop_begin(results), tables, counts)) {
    b.rename(ids, "asked");
    Attributes attributes = attributesFor(IdReading());
    attributes["parameter"] = table;
    attributes["count"] = count;
    const Values merged = b.addOp("distinct_ids", {ids}, attributes);
    b.rename(merged[0], "asked.rows");
    b.rename(merged[1], "asked.inverse");
    asked.push_back({.exchange = results.front(), .distinct = merged[0], .inverse = merged[1]});
  }
  return asked;
}

AskedRowsByTable askOwnersForRows(Module &module, Program &program) {
  const std::vector<Op> reads = extractShardedReads(module, program);
  if (reads.empty())
    return {};
  RowLists rows;
  Strings firstTables;
  for (const Op &read : reads) {
    rows.add(read.operands.front());
    firstTables.resize(rows.lists.size(), read.get<std::string>("parameter"));
  }
  groupByOwner(module, program, rows.lists);

  Builder b(module, program);
  const Builder::Insertion insertion = b.insertAt(hoist(program, rows.lists));
  const std::vector<AskedRows> lists = exchangeIds(module, b, rows.lists, firstTables);
  AskedRowsByTable asked;
  Values replies{lists.front().exchange}, results;
  Strings sizes;
  for (const auto [read, list] : llvm::zip(reads, rows.idSets)) {
    const auto &table = read.get<std::string>("parameter");
    asked[table] = lists[list];
    b.origin = read.origin;
    const ValueId owned = b.add("read_rows", {lists[list].distinct}, read.attributes);
    b.rename(owned, table + ".owned");
    replies.push_back(b.add("lookup", {owned, lists[list].inverse}));
    b.rename(replies.back(), table + ".reply");
    results.push_back(read.results.front());
    sizes.push_back(b.shapeOf(results.back()).front().symbol);
  }
  b.origin.clear();
  b.addOp("all_to_all", replies, {{"edge", program.phase + ".rows"}, {"sizes", sizes}});
  program.ops.back().results = results;
  return asked;
}

ValueMap sumAtOwners(Builder &b, const AskedRowsByTable &asked,
                     const ValuesByParameter &gradients) {
  if (gradients.empty())
    return {};
  Values operands;
  Strings sizes;
  for (const auto &[table, gradient] : gradients) {
    if (!asked.contains(table))
      throw lacks(b.module(), fmt::format("a read of the rows of '{}'", table), "dedup-ids");
    operands.push_back(gradient);
    sizes.push_back(b.shapeOf(asked.at(table).inverse).front().symbol);
  }
  operands.insert(operands.begin(), asked.begin()->second.exchange);
  const Values arrived = b.addOp("all_to_all", operands,
                                 {{"edge", b.program().phase + ".gradients"}, {"sizes", sizes}});
  ValueMap totals;
  for (const auto [entry, terms] : llvm::zip(gradients, arrived)) {
    const auto &[table, gradient] = entry;
    b.rename(terms, b.program().nameOf(gradient) + ".all");
    totals[gradient] = addTotalOfRows(b, table, gradient, terms, asked.at(table).distinct,
                                      asked.at(table).inverse);
  }
  return totals;
}

} // namespace shardc::passes

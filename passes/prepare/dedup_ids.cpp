#include "ir/core/builder.h"
#include "ir/core/dataflow.h"
#include "ir/core/id_reading.h"
#include "ir/core/placement.h"
#include "passes/analysis/embedding_tables.h"
#include "passes/needs.h"
#include "passes/passes.h"

#include <llvm/ADT/STLExtras.h>

#include <tuple>
#include <utility>

namespace shardc::passes {

using namespace ir;

namespace {

/// All of one program's lookups in one table.
struct TableUse {
  const Parameter *table = nullptr;
  std::string origin;
  Values ids, results;
  std::vector<IdReading> readings;
};

} // namespace

/// Takes the lookups in tables out of the program.
static std::vector<TableUse> extractLookups(const Module &module, Program &program) {
  const Strings read = parametersRead(program);
  std::vector<TableUse> uses;
  std::map<const Parameter *, size_t> indices;
  std::vector<Op> others;
  for (Op &op : program.ops) {
    const Parameter *table = op.is("lookup") ? module.findParameter(read[op.operands[0]]) : nullptr;
    if (table == nullptr || !table->isTable) {
      others.push_back(std::move(op));
      continue;
    }
    if (indices.try_emplace(table, uses.size()).second)
      uses.push_back({.table = table, .origin = op.origin});
    TableUse *use = &uses[indices.at(table)];
    llvm::append_range(use->ids, llvm::drop_begin(op.operands));
    llvm::append_range(use->results, op.results);
    use->readings.resize(use->ids.size(),
                         idReadingOf({.module = module, .program = program, .op = op}));
  }
  program.ops = std::move(others);
  return uses;
}

/// The expected upper bound of `count`, as a multiple of the batch size.
static int64_t perExample(const Module &module, const Dim &count) {
  const Symbol *symbol = module.findSymbol(count.symbol);
  if (symbol == nullptr || symbol->name == kBatchSymbol)
    return count.factor;
  const int64_t each = perExample(module, symbol->bound);
  return std::min(count.factor, kMaxElements / each) * each;
}

static Values addDistinctIds(Module &module, Builder &b, const TableUse &use) {
  int64_t idsPerExample = 0;
  for (const ValueId ids : use.ids)
    idsPerExample += perExample(module, product(b.shapeOf(ids)).value_or(Dim()));
  const std::string count = module.addSymbol("U", {idsPerExample, kBatchSymbol});
  Attributes attributes = attributesFor(use.readings);
  attributes["parameter"] = use.table->name;
  attributes["count"] = count;
  const Values results = b.addOp("distinct_ids", use.ids, attributes);
  for (const auto [index, result] : llvm::enumerate(results))
    b.rename(result, index == 0 ? "rows" : "inverse");
  return results;
}

static void readRowsOnce(Module &module, Program &program) {
  const std::vector<TableUse> uses = extractLookups(module, program);
  if (uses.empty())
    return;
  if (module.findSymbol(kBatchSymbol) == nullptr)
    module.symbols.insert(module.symbols.begin(), {.name = kBatchSymbol});

  // No table's ids depend on a parameter, so all ids can come first.
  Values allIds;
  for (const TableUse &use : uses)
    llvm::append_range(allIds, use.ids);
  const size_t hoisted = hoist(program, allIds);

  Builder b(module, program);
  const Builder::Insertion insertion = b.insertAt(hoisted);
  std::map<std::tuple<Values, std::vector<IdReading>, int64_t, int>, Values> distinctIds;
  for (const TableUse &use : uses) {
    b.origin = use.origin;
    const int64_t height = use.table->isHashed ? 0 : use.table->rows();
    Values &distinct =
        distinctIds[{use.ids, use.readings, height, rowPartitionOf(*use.table).virtualShards}];
    if (distinct.empty())
      distinct = addDistinctIds(module, b, use);
    Values operands = distinct;
    operands.front() = b.add("read_rows", {distinct.front()}, {{"parameter", use.table->name}});
    b.rename(operands.front(), use.table->name + ".rows");
    Attributes attributes;
    if (llvm::any_of(use.readings, [](const IdReading &ids) { return ids.padding.has_value(); }))
      attributes["padding"] = Ints{kPaddingIndex};
    b.addOp("lookup", operands, attributes);
    program.ops.back().results = use.results;
  }
}

void dedupIds(Module &module) {
  for (const std::string &name : findEmbeddingTables(module))
    module.findParameter(name)->isTable = true;
  for (Program *program : unsplitPrograms(module)) {
    readRowsOnce(module, *program);
    removeDeadCode(*program);
  }
}

} // namespace shardc::passes

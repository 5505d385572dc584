#include "ir/core/builder.h"
#include "ir/core/dataflow.h"
#include "ir/core/id_reading.h"
#include "ir/core/placement.h"
#include "passes/needs.h"
#include "passes/passes.h"

#include <llvm/ADT/STLExtras.h>

#include <set>
#include <tuple>
#include <utility>

namespace shardc::passes {

using namespace ir;

/// For each value, the parameter that it is a whole read of, or empty.
static Strings parametersRead(const Program &program) {
  Strings names(program.values.size());
  for (const Op &op : program.ops)
    if (op.is("read"))
      names[op.results.front()] = op.get<std::string>("parameter");
  return names;
}

namespace {

/// The parameters that lookups by example read, and those that anything else reads.
struct Readers {
  std::set<std::string> byRow, whole;
};

} // namespace

/// For each value, whether it is computed from a parameter.
static std::vector<bool> valuesFromParameters(const Program &program) {
  std::vector<bool> depends(program.values.size());
  for (const Op &op : program.ops)
    for (const ValueId result : op.results)
      depends[result] = op.def->effect == Effect::ReadsParameters ||
                        llvm::any_of(op.operands, [&](ValueId id) { return depends[id]; });
  return depends;
}

/// A table's rows are fetched with the parameters, so its ids must be known before those are.
static bool choosesRowsByExample(const Program &program, const Op &op,
                                 const std::vector<bool> &isFromParameters) {
  return op.is("lookup") && llvm::all_of(llvm::drop_begin(op.operands), [&](ValueId ids) {
           const std::optional<Dim> count = product(program.typeOf(ids).shape);
           return count && !count->isStatic() && !isFromParameters[ids];
         });
}

static void addWholeReader(const Module &module, const std::string &name, const std::string &reader,
                           Readers &readers) {
  if (module.parameter(name).isHashed)
    throw badInput(module.file, "'{}' is a hashed table, but {} needs all of it", name, reader)
        .fix(fmt::format("read it only by the examples' ids, or set kind = \"fixed\" under "
                         "[tables.\"{}\"]",
                         name));
  readers.whole.insert(name);
}

static void addReaders(const Module &module, const Program &program, Readers &readers) {
  const Strings read = parametersRead(program);
  const std::vector<bool> isFromParameters = valuesFromParameters(program);
  for (const Op &op : program.ops) {
    const OpView view{.module = module, .program = program, .op = op};
    for (const auto [index, operand] : llvm::enumerate(op.operands)) {
      if (index == 0 && choosesRowsByExample(program, op, isFromParameters))
        readers.byRow.insert(read[operand]);
      else if (!read[operand].empty())
        addWholeReader(module, read[operand], view.describe(), readers);
    }
    // A gradient that the program came with fixes the parameter's kind.
    if (op.is("gradient"))
      readers.whole.insert(op.get<std::string>("parameter"));
  }
  for (const Output &output : program.outputs)
    if (!read[output.value].empty())
      addWholeReader(module, read[output.value], fmt::format("the output '{}'", output.name),
                     readers);
}

static void markTables(Module &module) {
  Readers readers;
  for (const Program &program : module.programs)
    addReaders(module, program, readers);
  for (Parameter &parameter : module.parameters) {
    const bool isReadByRow =
        readers.byRow.contains(parameter.name) && !readers.whole.contains(parameter.name);
    if (parameter.isHashed || (isReadByRow && !parameter.staysDense))
      parameter.isTable = true;
  }
}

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
  std::map<const Parameter *, size_t> places;
  std::vector<Op> others;
  for (Op &op : program.ops) {
    const Parameter *table = op.is("lookup") ? module.findParameter(read[op.operands[0]]) : nullptr;
    if (table == nullptr || !table->isTable) {
      others.push_back(std::move(op));
      continue;
    }
    if (places.try_emplace(table, uses.size()).second)
      uses.push_back({.table = table, .origin = op.origin});
    TableUse *use = &uses[places.at(table)];
    llvm::append_range(use->ids, llvm::drop_begin(op.operands));
    llvm::append_range(use->results, op.results);
    use->readings.resize(use->ids.size(),
                         idReadingOf({.module = module, .program = program, .op = op}));
  }
  program.ops = std::move(others);
  return uses;
}

/// How many times the batch size this is expected to be at most.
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
    b.rename(result, index == 0 ? "rows" : "places");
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
  markTables(module);
  for (Program *program : unsplitPrograms(module)) {
    readRowsOnce(module, *program);
    removeDeadCode(*program);
  }
}

} // namespace shardc::passes

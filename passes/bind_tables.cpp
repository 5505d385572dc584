#include "passes/bind_tables.h"

#include "ir/core/dataflow.h"
#include "ir/core/keyed_rows.h"
#include "ir/support/error.h"
#include "ir/support/text.h"

namespace shardc::passes {

using namespace ir;

std::vector<Op *> lookupsIn(Module &module, const std::string &parameter) {
  std::vector<Op *> lookups;
  for (Program &program : module.programs) {
    if (!program.isImported())
      continue;
    const std::vector<const Op *> definitions = definingOps(program);
    for (Op &op : program.ops) {
      const Op *source = op.is("lookup") ? definitions[op.operands.front()] : nullptr;
      if (source != nullptr && source->is("read") &&
          source->get<std::string>("parameter") == parameter)
        lookups.push_back(&op);
    }
  }
  return lookups;
}

static Error notATable(Module &module, const TableSpec &spec) {
  Strings tables;
  for (const Parameter &parameter : module.parameters)
    if (!lookupsIn(module, parameter.name).empty())
      tables.push_back(parameter.name);
  return badInput(spec.place, "[tables] names '{}', which {}", spec.name,
                  module.findParameter(spec.name) == nullptr ? "is no parameter of " + module.file
                                                             : "is no table: no lookup reads it")
      .fix(tables.empty() ? "remove this section: the model has no table"
                          : suggest(spec.name, tables));
}

static void makeFixed(Parameter &table, const TableSpec &spec) {
  const KeyedRows rows = KeyedRows::of(table);
  if (!rows.ids.empty() &&
      (std::ssize(rows.ids) != table.rows() || rows.ids.back() != rows.ids.size() - 1))
    throw badInput(spec.place, "'{}' cannot be fixed: it has rows for other ids than 0 to {}",
                   table.name, table.rows() - 1)
        .fix("remove `kind`, or give the table's rows as a plain tensor");
  table.initial = Bytes::own(rows.values.vec());
  table.isHashed = false;
}

static void makeHashed(Parameter &table, bool hasWeights) {
  table.initial = hasWeights ? keyedByPosition(table.initial.as<float>(), table.width()) : Bytes();
  table.isHashed = true;
  table.staysDense = false;
}

static void setInitializer(Parameter &table, const TableSpec &spec, bool hasWeights) {
  const Recipe wanted{.kind = spec.initKind, .settings = spec.initSettings};
  if (!hasWeights && !table.isHashed && !table.initial.empty() && table.initializer != wanted)
    throw badInput(spec.place, "`init` would draw nothing: every row of '{}' has values already",
                   table.name)
        .fix("remove `init`, or set kind = \"hashed\" to start the table empty");
  table.initializer = wanted;
}

void bindTables(Module &module, const Job &job, bool hasWeights) {
  for (const TableSpec &spec : job.tables) {
    const std::vector<Op *> lookups = lookupsIn(module, spec.name);
    if (lookups.empty())
      throw notATable(module, spec);
    Parameter &table = *module.findParameter(spec.name);
    if (spec.isHashed == true && !table.isHashed)
      makeHashed(table, hasWeights);
    else if (spec.isHashed == false && table.isHashed)
      makeFixed(table, spec);
    if (!spec.initKind.empty())
      setInitializer(table, spec, hasWeights);
    if (spec.paddingId)
      for (Op *lookup : lookups)
        lookup->attributes["padding"] = Ints{*spec.paddingId};
  }
}

} // namespace shardc::passes

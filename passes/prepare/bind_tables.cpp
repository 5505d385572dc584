#include "passes/prepare/bind_tables.h"

#include "ir/core/dataflow.h"
#include "ir/core/initial_state.h"
#include "ir/core/keyed_rows.h"
#include "ir/core/op_def.h"
#include "ir/support/error.h"
#include "ir/support/text.h"

#include <llvm/ADT/STLExtras.h>

#include <map>

namespace shardc::passes {

using namespace ir;

LookupsByTable lookupsIn(Module &module) {
  LookupsByTable lookups;
  for (Program &program : module.programs) {
    if (!program.isImported())
      continue;
    const std::vector<const Op *> definitions = definingOps(program);
    for (Op &op : program.ops) {
      const Op *source = op.is("lookup") ? definitions[op.operands.front()] : nullptr;
      if (source != nullptr && source->is("read"))
        lookups[source->get<std::string>("parameter")].push_back(&op);
    }
  }
  return lookups;
}

static Error notATable(const Module &module, const LookupsByTable &lookups, const TableSpec &spec) {
  Strings tables;
  for (const Parameter &parameter : module.parameters)
    if (lookups.contains(parameter.name))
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
  table.initialIds = {};
  table.isHashed = false;
  table.maxRows = 0;
  table.admitAfter = 1;
  table.expireAfter = 0;
}

/// Initial state fits only the table for which it was saved.
static void dropInitialState(Parameter &table, const TableSpec &spec) {
  if (!hasInitialState(table))
    return;
  warn(spec.place, fmt::format("the job hashes or resizes '{}', so its optimizer starts afresh, "
                               "without the saved state",
                               table.name));
  table.initial = table.initial.slice(0, table.elements() * sizeof(float));
}

static void makeHashed(Parameter &table, bool hasWeights) {
  if (!hasWeights)
    table.initial = {};
  keyByPosition(table);
  table.isHashed = true;
  table.staysDense = false;
}

static void setLimits(Parameter &table, const TableSpec &spec) {
  for (const auto &[key, value] :
       {std::pair("max_rows", spec.maxRows), std::pair("admit_after", spec.admitAfter),
        std::pair("expire_after", spec.expireAfter)})
    if (value && !table.isHashed)
      throw badInput(spec.place, "`{}` is for a hashed table, and '{}' is fixed", key, table.name)
          .fix("remove it, or set kind = \"hashed\"");
  table.maxRows = spec.maxRows.value_or(table.maxRows);
  table.admitAfter = spec.admitAfter.value_or(table.admitAfter);
  table.expireAfter = spec.expireAfter.value_or(table.expireAfter);
}

using SpecsByTable = std::map<std::string, const TableSpec *>;

/// Only a lookup is indifferent to its table's height.
static void retypeReads(const Module &module, Program &program, const SpecsByTable &resized) {
  std::map<ValueId, const TableSpec *> reads;
  const auto refusal = [&](ValueId read, const std::string &reader) {
    const TableSpec &spec = *reads.at(read);
    return badInput(spec.place, "`rows` cannot resize '{}', since {} needs all of it", spec.name,
                    reader)
        .fix("remove `rows`, and export the model with the table at its full size");
  };
  for (const Op &op : program.ops) {
    for (const ValueId operand : llvm::drop_begin(op.operands, op.is("lookup") ? 1 : 0))
      if (reads.contains(operand))
        throw refusal(operand, OpView{.module = module, .program = program, .op = op}.describe());
    if (op.is("read") && resized.contains(op.get<std::string>("parameter"))) {
      const TableSpec *spec = reads[op.results.front()] =
          resized.at(op.get<std::string>("parameter"));
      program.values[op.results.front()].type.shape = module.parameter(spec->name).shape;
    }
  }
  for (const Output &output : program.outputs)
    if (reads.contains(output.value))
      throw refusal(output.value, fmt::format("the output '{}'", output.name));
}

static void resize(Parameter &table, const TableSpec &spec, SpecsByTable &resized) {
  if (table.isHashed)
    throw badInput(spec.place, "`rows` is for a fixed table, and '{}' is hashed", table.name)
        .fix("limit it with `max_rows`, or set kind = \"fixed\"");
  if (*spec.rows == table.rows())
    return;
  if (*spec.rows > kMaxElements / table.width())
    throw badInput(spec.place, "'{}' can have at most {} rows of {}", table.name,
                   kMaxElements / table.width(), counted(table.width(), "value"))
        .fix("lower `rows`, or set kind = \"hashed\"");
  table.shape.front() = *spec.rows;
  table.initial = table.initial.slice(0, table.elements() * sizeof(float));
  resized[table.name] = &spec;
}

static void setInitializer(Parameter &table, const TableSpec &spec, bool hasWeights) {
  const Recipe wanted{.kind = spec.initKind, .settings = spec.initSettings};
  if (!hasWeights && hasAllValues(table) && table.initializer != wanted)
    throw badInput(spec.place, "`init` would draw nothing: every row of '{}' has values already",
                   table.name)
        .fix("remove `init`, or set kind = \"hashed\" to start the table empty");
  table.initializer = wanted;
}

void bindTables(Module &module, const Job &job, bool hasWeights) {
  const LookupsByTable lookups = lookupsIn(module);
  SpecsByTable resized;
  for (const TableSpec &spec : job.tables) {
    if (!lookups.contains(spec.name))
      throw notATable(module, lookups, spec);
    Parameter &table = *module.findParameter(spec.name);
    if (spec.isHashed == true || spec.rows.value_or(table.rows()) != table.rows())
      dropInitialState(table, spec);
    if (spec.isHashed == true && !table.isHashed)
      makeHashed(table, hasWeights);
    else if (spec.isHashed == false && table.isHashed)
      makeFixed(table, spec);
    setLimits(table, spec);
    if (spec.rows)
      resize(table, spec, resized);
    if (!spec.initKind.empty())
      setInitializer(table, spec, hasWeights);
    if (spec.paddingId)
      for (Op *lookup : lookups.at(spec.name))
        lookup->attributes["padding"] = Ints{*spec.paddingId};
  }
  for (Program &program : module.programs)
    if (program.isImported())
      retypeReads(module, program, resized);
}

} // namespace shardc::passes

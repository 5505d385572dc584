#include "passes/analysis/embedding_tables.h"

#include "ir/core/element_flow.h"
#include "ir/core/id_reading.h"
#include "ir/core/op_def.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::passes {

using namespace ir;

Strings parametersRead(const Program &program) {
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

/// A table's rows are fetched with the parameters, so its ids must be known before those are.
static bool choosesRowsByExample(const Program &program, const Op &op, const ElementFlow &flow) {
  return op.is("lookup") && llvm::all_of(llvm::drop_begin(op.operands), [&](ValueId ids) {
           const std::optional<Dim> count = product(program.typeOf(ids).shape);
           return count && !count->isStatic() && !flow.dependsOnParameter(ids);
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

/// For each value, whether it may hold integers that the model drew.
static std::vector<bool> drawnIdsIn(const Program &program) {
  std::vector<bool> isDrawn(program.values.size());
  for (const Op &op : program.ops) {
    bool passesDraws = op.is("random");
    // The second factor of a product is taken for a mask.
    for (const auto [index, operand] : llvm::enumerate(op.operands))
      passesDraws |= isDrawn[operand] && (copiesElements(op, index) || op.isOneOf({"add", "min"}) ||
                                          (op.is("mul") && index == 0));
    for (const ValueId result : op.results)
      isDrawn[result] = passesDraws && program.typeOf(result).dtype == DType::I64;
  }
  return isDrawn;
}

/// A small number is never the hash of an item, so it would silently get a row of its own.
static void checkDrawnIds(const Module &module, const Program &program) {
  const Strings read = parametersRead(program);
  const std::vector<bool> isDrawn = drawnIdsIn(program);
  std::set<std::string> takeHashes, takeDraws;
  for (const Op &op : program.ops) {
    if (!op.is("lookup") || read[op.operands[0]].empty())
      continue;
    if (idReadingOf({.module = module, .program = program, .op = op}).rule == IdRule::Hashed)
      takeHashes.insert(read[op.operands[0]]);
    if (llvm::any_of(op.operands, [&](ValueId ids) -> bool { return isDrawn[ids]; }))
      takeDraws.insert(read[op.operands[0]]);
  }
  for (const std::string &name : takeDraws)
    if (takeHashes.contains(name) && module.parameter(name).isHashed)
      throw badInput(module.file,
                     "the model looks up random integers in '{}', whose rows belong to hashes, so "
                     "no draw would find an item",
                     name)
          .fix(fmt::format("set kind = \"fixed\" under [tables.\"{}\"], or feed the sampled ids "
                           "as an input",
                           name));
}

static void addReaders(const Module &module, const Program &program, Readers &readers) {
  const Strings read = parametersRead(program);
  const ElementFlow flow(program);
  for (const Op &op : program.ops) {
    const OpView view{.module = module, .program = program, .op = op};
    for (const auto [index, operand] : llvm::enumerate(op.operands)) {
      if (index == 0 && choosesRowsByExample(program, op, flow))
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

std::set<std::string> findEmbeddingTables(const Module &module) {
  Readers readers;
  for (const Program &program : module.programs) {
    addReaders(module, program, readers);
    checkDrawnIds(module, program);
  }
  std::set<std::string> tables;
  for (const Parameter &parameter : module.parameters) {
    const bool isReadByRow =
        readers.byRow.contains(parameter.name) && !readers.whole.contains(parameter.name);
    if (parameter.isHashed || (isReadByRow && !parameter.staysDense))
      tables.insert(parameter.name);
  }
  return tables;
}

} // namespace shardc::passes

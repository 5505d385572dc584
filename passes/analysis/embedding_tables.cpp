#include "passes/analysis/embedding_tables.h"

#include "ir/core/element_flow.h"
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
  for (const Program &program : module.programs)
    addReaders(module, program, readers);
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

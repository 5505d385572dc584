#include "ir/core/ragged.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::ir {

bool isRagged(const Type &input) {
  return !input.shape.empty() && !input.shape.front().isStatic() &&
         input.shape.front().symbol != kBatchSymbol;
}

std::string lengthsNameOf(const std::string &input) { return input + ".lengths"; }

std::vector<RaggedInput> raggedInputs(const Program &program) {
  std::vector<RaggedInput> ragged;
  for (size_t index = 1; index < program.inputs.size(); ++index) {
    const ValueId values = program.inputs[index - 1], lengths = program.inputs[index];
    if (isRagged(program.typeOf(values)) &&
        program.nameOf(lengths) == lengthsNameOf(program.nameOf(values)))
      ragged.push_back({.values = values, .lengths = lengths});
  }
  return ragged;
}

bool followsExamples(const Program &program, const Dim &dim) {
  const auto setsIt = [&](ValueId input) {
    return program.typeOf(input).shape.front().symbol == dim.symbol;
  };
  return dim.symbol == kBatchSymbol || (!dim.isStatic() && llvm::any_of(program.inputs, setsIt));
}

RaggedInput addRaggedInput(Module &module, Builder &b, const std::string &name, Type item) {
  // Only sizes the arena: longer lists get more memory.
  constexpr int64_t kGuessedLength = 4;
  if (module.findSymbol(kBatchSymbol) == nullptr)
    module.symbols.insert(module.symbols.begin(), {.name = kBatchSymbol});
  item.shape.emplace(item.shape.begin(), 1, module.addSymbol("N", {kGuessedLength, kBatchSymbol}));
  const ValueId values = b.addInput(name, std::move(item));
  return {.values = values, .lengths = b.addInput(lengthsNameOf(name), Type::i64({Dim::batch()}))};
}

} // namespace shardc::ir

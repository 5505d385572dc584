#include "runtime/kernels/cpu/tile_program.h"

#include "ir/core/dataflow.h"

#include <llvm/ADT/STLExtras.h>

#include <map>
#include <set>

namespace shardc::runtime::cpu {

std::shared_ptr<const WholeProgram> WholeProgram::of(const ir::Module &module,
                                                     const ir::Program &program) {
  // One thread makes a program's kernels, one after another.
  thread_local std::weak_ptr<const WholeProgram> latest;
  std::shared_ptr<const WholeProgram> whole = latest.lock();
  if (whole == nullptr || &whole->program != &program)
    latest = whole =
        std::make_shared<const WholeProgram>(WholeProgram{.module = module,
                                                          .program = program,
                                                          .rules = {module, program},
                                                          .lastUse = ir::lastUses(program)});
  return whole;
}

TileProgram::TileProgram(const WholeProgram &whole, llvm::ArrayRef<ir::Op> ops, int64_t examples)
    : program{.role = whole.program.role, .phase = whole.program.phase, .ops = ops.vec()} {
  const ir::Module &module = whole.module;
  const int64_t end = ops.end() - whole.program.ops.data(), batch = module.bound(ir::Dim::batch());
  std::map<ir::ValueId, ir::ValueId> renumbered;
  std::map<int, int> buffers;
  std::set<std::string> symbols{ir::kBatchSymbol};

  const auto adopt = [&](ir::ValueId &id, const ir::Op *maker) {
    const auto [entry, isNew] = renumbered.try_emplace(id, program.values.size());
    const Link link{.own = entry->second, .whole = std::exchange(id, entry->second)};
    if (!isNew)
      return;
    ir::Value &value = program.values.emplace_back(whole.program.values[link.whole]);
    const int buffer = std::exchange(value.buffer, ir::kNoBuffer);
    if (!whole.rules.isSliced(link.whole)) {
      shared.push_back(link);
      return;
    }
    if (symbols.insert(value.type.shape.front().symbol).second)
      lists.push_back(link);
    if (maker != nullptr && maker->def->storage == ir::Storage::View)
      return;
    if (maker == nullptr || whole.lastUse[link.whole] >= end) {
      cut.push_back(link);
      moving_.insert(link.own);
      return;
    }
    value.buffer = buffers.try_emplace(buffer, buffers.size()).first->second;
    program.buffers.resize(buffers.size());
    int64_t &bytes = program.buffers[value.buffer];
    bytes = std::max(bytes, module.boundBytes(value.type) / batch * examples);
  };
  for (ir::Op &op : program.ops) {
    for (ir::ValueId &operand : op.operands)
      adopt(operand, nullptr);
    for (ir::ValueId &result : op.results)
      adopt(result, &op);
    if (op.def->storage == ir::Storage::View && !staysInPlace(op))
      moving_.insert(op.results.front());
  }
}

// A ragged value changes its size with each tile, and may then move a buffer that it shares.
bool TileProgram::staysInPlace(llvm::ArrayRef<ir::Op> ops) const {
  return lists.empty() && llvm::all_of(ops, [&](const ir::Op &op) {
           return llvm::none_of(llvm::concat<const ir::ValueId>(op.operands, op.results),
                                [&](ir::ValueId value) { return moving_.contains(value); });
         });
}

} // namespace shardc::runtime::cpu

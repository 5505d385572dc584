#include "runtime/cpu/tile_program.h"

#include "ir/core/dataflow.h"
#include "ir/core/fusion.h"

#include <llvm/ADT/STLExtras.h>

#include <map>
#include <set>

namespace shardc::runtime::cpu {

TileProgram::TileProgram(const ir::Module &module, const ir::Program &whole,
                         llvm::ArrayRef<ir::Op> ops, int64_t examples)
    : program{.role = whole.role, .phase = whole.phase, .ops = ops.vec()} {
  const ir::TilingRules rules(module, whole);
  const std::vector<int> lastUse = ir::lastUses(whole);
  const int64_t end = ops.end() - whole.ops.data(), batch = module.bound(ir::Dim::batch());
  std::map<ir::ValueId, ir::ValueId> renumbered;
  std::map<int, int> buffers;
  std::set<std::string> symbols{ir::kBatchSymbol};

  const auto adopt = [&](ir::ValueId &id, const ir::Op *maker) {
    const auto [entry, isNew] = renumbered.try_emplace(id, program.values.size());
    const Link link{.own = entry->second, .whole = std::exchange(id, entry->second)};
    if (!isNew)
      return;
    ir::Value &value = program.values.emplace_back(whole.values[link.whole]);
    const int buffer = std::exchange(value.buffer, ir::kNoBuffer);
    if (!rules.isCut(link.whole)) {
      shared.push_back(link);
      return;
    }
    if (symbols.insert(value.type.shape.front().symbol).second)
      lists.push_back(link);
    if (maker != nullptr && maker->def->storage == ir::Storage::View)
      return;
    if (maker == nullptr || lastUse[link.whole] >= end) {
      cut.push_back(link);
      return;
    }
    value.buffer = buffers.try_emplace(buffer, buffers.size()).first->second;
    program.buffers.resize(buffers.size());
    int64_t &bytes = program.buffers[value.buffer];
    bytes = std::max(bytes, module.boundBytes(value.type) / batch * std::min(examples, batch));
  };
  for (ir::Op &op : program.ops) {
    for (ir::ValueId &operand : op.operands)
      adopt(operand, nullptr);
    for (ir::ValueId &result : op.results)
      adopt(result, &op);
  }
}

} // namespace shardc::runtime::cpu

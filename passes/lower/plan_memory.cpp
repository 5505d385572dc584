#include "ir/core/dataflow.h"
#include "ir/core/devices.h"
#include "passes/needs.h"
#include "passes/passes.h"

#include <llvm/ADT/STLExtras.h>

#include <map>
#include <set>

namespace shardc::passes {

using namespace ir;

namespace {

class MemoryPlanner {
public:
  MemoryPlanner(const Module &module, Program &program)
      : module_(module), program_(program), lastUse_(lastUses(program)),
        inArena_(valuesInArena(program)), memories_(memoriesOf(program)) {}

  void run() {
    program_.buffers.clear();
    for (const ValueId input : program_.inputs)
      assign(input, freeBuffer(input, -1));
    for (const auto [index, op] : llvm::enumerate(program_.ops)) {
      const int now = static_cast<int>(index);
      for (const ValueId result : op.results) {
        if (!inArena_[result])
          continue;
        const int operand = bufferOfDyingOperand(op, result, now);
        assign(result, operand != kNoBuffer ? operand : freeBuffer(result, now));
      }
    }
  }

private:
  using FreeBySize = std::map<int64_t, std::set<std::pair<int, int>>>;

  int64_t bytesOf(ValueId value) const { return module_.boundBytes(program_.typeOf(value)); }

  int bufferOfDyingOperand(const Op &op, ValueId result, int now) const {
    if (op.def->storage == Storage::InPlace)
      for (const ValueId operand : op.operands)
        if (inArena_[operand] && lastUse_[operand] == now &&
            memories_[operand] == memories_[result] &&
            program_.typeOf(operand) == program_.typeOf(result))
          return program_.values[operand].buffer;
    return kNoBuffer;
  }

  /// The free buffer of about the right size that was used last, since it may still be cached.
  int freeBuffer(ValueId value, int now) {
    for (; !busy_.empty() && busy_.begin()->first < now; busy_.erase(busy_.begin())) {
      const auto [until, buffer] = *busy_.begin();
      free_[bufferMemories_[buffer]][program_.buffers[buffer]].emplace(-until, buffer);
    }
    const int64_t bytes = bytesOf(value);
    FreeBySize &freeBySize = free_[memories_[value]];
    auto best = freeBySize.end();
    for (auto size = freeBySize.lower_bound((bytes + 1) / 2);
         size != freeBySize.end() && size->first <= 2 * bytes; ++size)
      if (best == freeBySize.end() || *size->second.begin() < *best->second.begin())
        best = size;
    if (best != freeBySize.end()) {
      const int buffer = best->second.extract(best->second.begin()).value().second;
      if (best->second.empty())
        freeBySize.erase(best);
      return buffer;
    }
    program_.buffers.push_back(0);
    busyUntil_.push_back(0);
    bufferMemories_.push_back(memories_[value]);
    return static_cast<int>(program_.buffers.size()) - 1;
  }

  void assign(ValueId value, int buffer) {
    program_.values[value].buffer = buffer;
    program_.buffers[buffer] = std::max(program_.buffers[buffer], bytesOf(value));
    busy_.erase({busyUntil_[buffer], buffer});
    busyUntil_[buffer] = lastUse_[value];
    busy_.emplace(busyUntil_[buffer], buffer);
  }

  const Module &module_;
  Program &program_;
  std::vector<int> lastUse_, busyUntil_;
  std::vector<bool> inArena_;
  /// For each value, and for each buffer.
  std::vector<DeviceKind> memories_, bufferMemories_;
  /// Each buffer is busy or free, as a pair of its last use and its index. A free buffer's last use
  /// is negated, so that the buffer used last comes first.
  std::set<std::pair<int, int>> busy_;
  std::map<DeviceKind, FreeBySize> free_;
};

} // namespace

void planMemory(Module &module) {
  needPlan(module);
  for (Program &program : module.programs)
    if (program.role != Role::Model) {
      needCopies(module, program);
      MemoryPlanner(module, program).run();
    }
}

} // namespace shardc::passes

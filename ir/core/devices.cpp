#include "ir/core/devices.h"

#include "ir/core/fusion.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::ir {

std::vector<DeviceKind> memoriesOf(const Program &program) {
  std::vector<DeviceKind> memories(program.values.size(), DeviceKind::Cpu);
  for (const Op &op : program.ops)
    for (const ValueId result : op.results)
      memories[result] = op.device;
  return memories;
}

DeviceKind memoryReadBy(const Op &op, size_t operand) {
  if (op.is("download"))
    return DeviceKind::Cuda;
  const bool readsOnHost = op.def->readsOnHost != nullptr && op.def->readsOnHost(operand);
  return readsOnHost ? DeviceKind::Cpu : op.device;
}

std::optional<OperandOf> findMisplacedOperand(const Program &program) {
  const std::vector<DeviceKind> memories = memoriesOf(program);
  for (const Op &op : program.ops)
    for (const auto [index, operand] : llvm::enumerate(op.operands))
      if (memories[operand] != memoryReadBy(op, index) &&
          program.typeOf(operand).kind != TypeKind::Token)
        return OperandOf{.op = &op, .index = index};
  return std::nullopt;
}

static void checkDeviceOf(const OpView &view) {
  const Op &op = view.op;
  if (op.device == DeviceKind::Cpu) {
    if (op.is("upload") || op.is(kFuseProducers))
      throw view.error("runs only on a GPU, but lacks `on cuda`");
    return;
  }
  if (view.module.device != op.device || view.program.role != Role::Trainer)
    throw view.error("is on a GPU, which only a trainer has, in a module with `device cuda`");
  if (op.def->affinity == Affinity::Host)
    throw view.error("runs only on the host, but is marked `on cuda`");
}

static std::string_view nameOfMemory(DeviceKind device) {
  return device == DeviceKind::Cpu ? "the host's memory" : "the GPU's memory";
}

void verifyDevices(const Module &module, const Program &program) {
  bool isPastCopies = !program.buffers.empty();
  for (const Op &op : program.ops) {
    checkDeviceOf({.module = module, .program = program, .op = op});
    isPastCopies = isPastCopies || isCopy(op) || marksFusion(*op.def);
  }
  const std::optional<OperandOf> misplaced =
      isPastCopies ? findMisplacedOperand(program) : std::nullopt;
  if (!misplaced)
    return;
  const Op &reader = *misplaced->op;
  const ValueId value = reader.operands[misplaced->index];
  throw OpView{.module = module, .program = program, .op = reader}.error(
      "reads '{}' from {}, but it is in {}", program.nameOf(value),
      nameOfMemory(memoryReadBy(reader, misplaced->index)),
      nameOfMemory(memoriesOf(program)[value]));
}

} // namespace shardc::ir

#include "ir/core/devices.h"
#include "ir/core/fusion.h"
#include "ir/core/placement.h"
#include "passes/needs.h"
#include "passes/passes.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::passes {

using namespace ir;

namespace {

class DeviceAssigner {
public:
  DeviceAssigner(const ServedParameters &served, Program &program)
      : served_(served), program_(program), isFromBatch_(program.values.size(), true),
        isReadByHost_(program.values.size()) {}

  void run() {
    findValuesFromBatch();
    // Backwards, since an op's best device depends on where its results are read.
    for (Op &op : llvm::reverse(program_.ops)) {
      const bool isView = op.def->storage == Storage::View;
      if (!isView && !runsOnHost(op))
        op.device = DeviceKind::Cuda;
      for (const auto [index, operand] : llvm::enumerate(op.operands))
        if (isView ? isReadByHost_[op.results.front()] : memoryReadBy(op, index) == DeviceKind::Cpu)
          isReadByHost_[operand] = true;
    }
    assignViews();
  }

private:
  void findValuesFromBatch() {
    for (const Op &op : program_.ops) {
      const bool follows =
          op.def->effect == Effect::None &&
          llvm::all_of(op.operands, [&](ValueId value) { return isFromBatch_[value]; });
      for (const ValueId result : op.results)
        isFromBatch_[result] = follows;
    }
  }

  bool usesServedParameter(const Op &op) const {
    const auto isServed = [&](const std::string &name) { return served_.contains(name); };
    if (op.def->effect == Effect::ReadsParameters)
      return isServed(op.get<std::string>("parameter"));
    return op.def->effect == Effect::UpdatesParameters &&
           llvm::any_of(op.get<Strings>("parameters"), isServed);
  }

  bool runsOnHost(const Op &op) const {
    if (op.def->affinity != Affinity::Any)
      return op.def->affinity == Affinity::Host;
    // insert-copies gives the GPU a constant of its own.
    if (op.is("constant") || usesServedParameter(op))
      return true;
    if (op.results.empty())
      return false;
    const ValueId result = op.results.front();
    if (program_.typeOf(result).dtype == DType::I64)
      return true;
    const auto isScalar = [&](ValueId value) {
      const Shape &shape = program_.typeOf(value).shape;
      return isStatic(shape) && staticProduct(shape) == 1;
    };
    // On the GPU, these values would make the host wait for them, or cost a launch for one number.
    return isFromBatch_[result] &&
           (isReadByHost_[result] || (isScalar(result) && llvm::all_of(op.operands, isScalar)));
  }

  /// A view touches no element, so it goes where its operand already is.
  void assignViews() {
    std::vector<DeviceKind> memories = memoriesOf(program_);
    for (Op &op : program_.ops) {
      if (op.def->storage != Storage::View)
        continue;
      for (const auto [index, operand] : llvm::enumerate(op.operands))
        if (memories[operand] == DeviceKind::Cuda &&
            (op.def->readsOnHost == nullptr || !op.def->readsOnHost(index)))
          op.device = memories[op.results.front()] = DeviceKind::Cuda;
    }
  }

  const ServedParameters &served_;
  Program &program_;
  /// For each value, whether it follows from the batch and constants alone.
  std::vector<bool> isFromBatch_;
  std::vector<bool> isReadByHost_;
};

} // namespace

/// A stored plan is lowered for the CPU, whose fusions and buffers do not suit a GPU.
static void dropCpuLowering(Program &program) {
  std::erase_if(program.ops, [](const Op &op) { return marksFusion(*op.def); });
  program.buffers.clear();
  for (Value &value : program.values)
    value.buffer = kNoBuffer;
}

void assignDevices(Module &module) {
  needPlan(module);
  if (module.device == DeviceKind::Cpu)
    return;
  const ServedParameters served(module);
  for (Program &program : module.programs) {
    if (program.role != Role::Trainer ||
        llvm::any_of(program.ops, [](const Op &op) { return op.device != DeviceKind::Cpu; }))
      continue;
    dropCpuLowering(program);
    DeviceAssigner(served, program).run();
  }
}

} // namespace shardc::passes

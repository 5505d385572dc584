#include "ir/core/builder.h"
#include "ir/core/dataflow.h"
#include "ir/core/devices.h"
#include "passes/lower/op_motion.h"
#include "passes/needs.h"
#include "passes/passes.h"

#include <llvm/ADT/STLExtras.h>

#include <map>
#include <utility>

namespace shardc::passes {

using namespace ir;

/// Whether repeating the op on the other device is cheaper than copying its result. A constant is
/// uploaded only once, and all views of a value then share one copy of it.
static bool isRepeatedOnBothDevices(const Op &op) {
  return op.is("constant") ||
         (op.def->storage == Storage::View && op.def->isRemovable() && op.operands.size() == 1);
}

namespace {

class CopyInserter {
public:
  CopyInserter(const Module &module, Program &program)
      : program_(program), builder_(module, program), memories_(memoriesOf(program)),
        definitions_(definingOps(program)), original_(std::exchange(program.ops, {})) {}

  void run() {
    for (Op op : original_) {
      downloadOperandsOf(op);
      for (size_t index = 0; index < op.operands.size(); ++index)
        op.operands[index] = valueIn(memoryReadBy(op, index), op.operands[index]);
      program_.ops.push_back(std::move(op));
    }
    dropUnused(program_, isRepeatedOnBothDevices);
  }

private:
  bool isMissingFrom(DeviceKind memory, ValueId value) const {
    return memories_[value] != memory && !twins_.contains(value) &&
           program_.typeOf(value).kind != TypeKind::Token;
  }

  /// The op that defines the value, if the other device repeats it; else null.
  const Op *repeatedOpOf(ValueId value) const {
    const Op *op = definitions_[value];
    return op != nullptr && isRepeatedOnBothDevices(*op) ? op : nullptr;
  }

  /// One `download` takes all that the op lacks on the host, so that the host waits only once.
  void downloadOperandsOf(const Op &op) {
    Values missing;
    for (size_t index = 0; index < op.operands.size(); ++index)
      if (memoryReadBy(op, index) == DeviceKind::Cpu)
        collectDownloads(op.operands[index], missing);
    if (!missing.empty())
      addTwins(DeviceKind::Cpu, missing, "download", missing);
  }

  void collectDownloads(ValueId value, Values &missing) const {
    if (!isMissingFrom(DeviceKind::Cpu, value) || llvm::is_contained(missing, value))
      return;
    if (const Op *repeated = repeatedOpOf(value))
      for (const ValueId operand : repeated->operands)
        collectDownloads(operand, missing);
    else
      missing.push_back(value);
  }

  /// Any download that this needs must already be in place.
  ValueId valueIn(DeviceKind memory, ValueId value) {
    if (isMissingFrom(memory, value)) {
      if (const Op *repeated = repeatedOpOf(value)) {
        Values operands = repeated->operands;
        for (ValueId &operand : operands)
          operand = valueIn(memory, operand);
        addTwins(memory, {value}, repeated->name(), operands, repeated->attributes);
        program_.ops.back().origin = repeated->origin;
      } else {
        addTwins(memory, {value}, "upload", {value});
      }
    }
    return memories_[value] != memory && twins_.contains(value) ? twins_.at(value) : value;
  }

  /// Appends an op on `device` whose results stand for `values` there.
  void addTwins(DeviceKind device, const Values &values, OpName name, const Values &operands,
                const Attributes &attributes = {}) {
    const Values results = builder_.addOp(name, operands, attributes);
    program_.ops.back().device = device;
    for (const auto [value, twin] : llvm::zip(values, results)) {
      builder_.rename(twin,
                      program_.nameOf(value) + (device == DeviceKind::Cpu ? ".host" : ".gpu"));
      program_.values[twin].sharding = program_.values[value].sharding;
      twins_[value] = twin;
    }
  }

  Program &program_;
  Builder builder_;
  /// `memories_` and `definitions_` cover the original values, whose ops are in `original_`.
  std::vector<DeviceKind> memories_;
  std::vector<const Op *> definitions_;
  std::vector<Op> original_;
  /// For an original value, the value that stands for it in the other memory.
  std::map<ValueId, ValueId> twins_;
};

} // namespace

void insertCopies(Module &module) {
  needPlan(module);
  for (Program &program : module.programs)
    if (findMisplacedOperand(program))
      CopyInserter(module, program).run();
}

} // namespace shardc::passes

#include "runtime/executor/early_ids.h"

#include "ir/core/dataflow.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::runtime {

/// Whether the op's results follow from its operands, whatever the step and the role's state.
static bool needsOnlyOperands(const ir::Op &op) {
  const ir::OpDef &def = *op.def;
  return op.isOneOf({"distinct_ids", "constant"}) ||
         (def.effect == ir::Effect::None && def.role == ir::Role::Model &&
          (def.isElementwise || def.copying != ir::Copying::None));
}

std::optional<IdProgram> IdProgram::of(const ir::Program &whole) {
  IdProgram ids{.program = whole};
  ir::Program &program = ids.program;
  program.outputs.clear();
  std::vector<bool> isEarly(program.values.size());
  for (const ir::ValueId input : program.inputs)
    isEarly[input] = true;
  for (const ir::Op &op : program.ops) {
    if (!needsOnlyOperands(op) || !llvm::all_of(op.operands, [&](auto id) { return isEarly[id]; }))
      continue;
    if (op.is("distinct_ids"))
      ids.firstOutputs[op.get<std::string>("count")] = program.outputs.size();
    for (const ir::ValueId result : op.results) {
      isEarly[result] = true;
      if (op.is("distinct_ids"))
        program.outputs.push_back({.name = program.nameOf(result), .value = result});
    }
  }
  if (program.outputs.empty())
    return std::nullopt;
  keepNeeded(program, [](const ir::Op &) { return false; });
  giveEachValueABuffer(program);

  for (size_t index = 0; index < whole.inputs.size() && ids.inputs.size() < program.inputs.size();
       ++index)
    if (whole.nameOf(whole.inputs[index]) == program.nameOf(program.inputs[ids.inputs.size()]))
      ids.inputs.push_back(index);
  return ids;
}

EarlyIds::EarlyIds(const IdProgram &ids, const RoleState &role, std::unique_ptr<Device> cpu)
    : ids_(ids), state_{.plan = role.plan, .self = role.self, .channel = role.channel},
      cpu_(std::move(cpu)), executor_(ids.program, state_, *cpu_), inputs_(ids.inputs.size()) {}

void EarlyIds::run(llvm::ArrayRef<const void *> inputs, int64_t rows) {
  for (auto [own, index] : llvm::zip_equal(inputs_, ids_.inputs))
    own = inputs[index];
  try {
    executor_.run(inputs_, rows);
    hasResults_ = true;
  } catch (const Error &) {
    hasResults_ = false;
  }
}

bool EarlyIds::give(const ir::Op &op, Workspace &workspace) const {
  if (!hasResults_ || !op.is("distinct_ids"))
    return false;
  const auto first = ids_.firstOutputs.find(op.get<std::string>("count"));
  if (first == ids_.firstOutputs.end())
    return false;
  for (const auto [index, result] : llvm::enumerate(op.results)) {
    const Tensor &made = executor_.tensorOf(ids_.program.outputs[first->second + index].value);
    if (index == 0)
      workspace.bindRows(result, made.rows());
    else
      workspace.prepare(result);
    copyOnHost(workspace[result].data, made.data, made.bytes());
  }
  return true;
}

} // namespace shardc::runtime

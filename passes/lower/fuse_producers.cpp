#include "ir/core/fusion.h"
#include "ir/core/producer_chains.h"
#include "passes/lower/fuse_steps.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>

namespace shardc::passes {

using namespace ir;

/// For each value, whether its elements lie in a parameter's own memory.
static std::vector<bool> valuesInParameters(const Program &program) {
  std::vector<bool> inParameter(program.values.size());
  for (const Op &op : program.ops)
    if (op.is("read") ||
        (op.def->storage == Storage::View &&
         llvm::any_of(op.operands, [&](ValueId value) { return inParameter[value]; })))
      inParameter[op.results.front()] = true;
  return inParameter;
}

/// For each op, the earlier ops that its kernel will compute, in their order.
static std::vector<std::vector<size_t>> producersOfOps(const Module &module,
                                                       const Program &program) {
  const ProducerChains chains(module, program);
  const std::vector<bool> inParameter = valuesInParameters(program);
  const auto mustPrecedeUpdates = [&](size_t index) {
    const Op &op = program.ops[index];
    return op.def->checksData || op.def->effect == Effect::ReadsParameters ||
           llvm::any_of(op.operands, [&](ValueId value) { return inParameter[value]; });
  };
  std::vector<std::vector<size_t>> producers(program.ops.size());
  size_t afterLastUpdate = 0;
  for (const auto [index, op] : llvm::enumerate(program.ops)) {
    for (size_t operand = 0; operand < op.operands.size(); ++operand) {
      const std::vector<size_t> chain = chains.chainInto(op, operand);
      if (!chain.empty() &&
          (chain.front() >= afterLastUpdate || llvm::none_of(chain, mustPrecedeUpdates)))
        llvm::append_range(producers[index], chain);
    }
    std::ranges::sort(producers[index]);
    if (leadsToUpdate(op) || op.def->effect == Effect::ChangesState)
      afterLastUpdate = index + 1;
  }
  return producers;
}

void fuseProducers(const Module &module, Program &program) {
  const std::vector<std::vector<size_t>> producers = producersOfOps(module, program);
  std::vector<bool> sinks(program.ops.size());
  for (const std::vector<size_t> &chain : producers)
    for (const size_t link : chain)
      sinks[link] = true;

  std::vector<Op> ops;
  for (size_t index = 0; index < program.ops.size(); ++index) {
    if (sinks[index])
      continue;
    if (!producers[index].empty())
      ops.push_back({.def = &opDef(kFuseProducers),
                     .attributes = {{"ops", std::ssize(producers[index]) + 1}},
                     .device = DeviceKind::Cuda});
    for (const size_t link : producers[index])
      ops.push_back(std::move(program.ops[link]));
    ops.push_back(std::move(program.ops[index]));
  }
  program.ops = std::move(ops);
}

} // namespace shardc::passes

#include "ir/core/fusion.h"
#include "passes/lower/fuse_steps.h"

#include <llvm/ADT/STLExtras.h>

#include <map>

namespace shardc::passes {

using namespace ir;

/// For each value, the ops that read it. An output counts as one more, past the last.
static std::vector<std::vector<size_t>> readersOf(const Program &program) {
  std::vector<std::vector<size_t>> readers(program.values.size());
  for (const auto [index, op] : llvm::enumerate(program.ops))
    for (const ValueId operand : op.operands)
      readers[operand].push_back(index);
  for (const Output &output : program.outputs)
    readers[output.value].push_back(program.ops.size());
  return readers;
}

/// The matmul at `first`, and the ops that it absorbs. No op moves past the one at `fence`.
static std::vector<size_t> chainFrom(const Program &program, size_t first, size_t fence,
                                     const std::vector<std::vector<size_t>> &readers) {
  std::vector<size_t> chain{first};
  for (auto epilogue = Epilogue::after(program, program.ops[first]);
       epilogue && readers[epilogue->result].size() == 1;) {
    const size_t next = readers[epilogue->result].front();
    if (next == program.ops.size() || next > fence || !epilogue->absorb(program, program.ops[next]))
      break;
    chain.push_back(next);
  }
  return chain;
}

void fuseMatmuls(Program &program) {
  const std::vector<std::vector<size_t>> readers = readersOf(program);
  // A chain comes together at its last op, where all its operands are ready.
  std::map<size_t, std::vector<size_t>> chainsByLast;
  std::vector<bool> isInChain(program.ops.size());
  size_t fence = 0;
  for (const auto [index, op] : llvm::enumerate(program.ops)) {
    while (fence < index || (fence < program.ops.size() && isMovable(program.ops[fence])))
      ++fence;
    const std::vector<size_t> chain = chainFrom(program, index, fence, readers);
    if (chain.size() == 1 || llvm::any_of(chain, [&](size_t link) { return isInChain[link]; }))
      continue;
    for (const size_t link : chain)
      isInChain[link] = true;
    chainsByLast[chain.back()] = chain;
  }

  std::vector<Op> ops;
  for (const auto [index, op] : llvm::enumerate(program.ops)) {
    if (const auto found = chainsByLast.find(index); found != chainsByLast.end()) {
      ops.push_back(
          {.def = &opDef(kFuseMatmul), .attributes = {{"ops", std::ssize(found->second)}}});
      for (const size_t link : found->second)
        ops.push_back(std::move(program.ops[link]));
    } else if (!isInChain[index]) {
      ops.push_back(std::move(op));
    }
  }
  program.ops = std::move(ops);
}

} // namespace shardc::passes

#pragma once

#include "ir/core/program.h"

#include <llvm/ADT/STLFunctionalExtras.h>

#include <map>
#include <vector>

namespace shardc::ir {

/// For each value, the op that defines it; null for an input.
std::vector<const Op *> definingOps(const Program &program);

/// For each op, whether it is a root, or a root or an output depends on it.
std::vector<bool> neededOps(const Program &program, llvm::function_ref<bool(const Op &)> isRoot);

/// Keeps only the needed ops, and the values and inputs that they use. Renumbers the values.
void keepNeeded(Program &program, llvm::function_ref<bool(const Op &)> isRoot);
/// Keeps what an output or an op with an effect needs.
void removeDeadCode(Program &program);

/// Moves the ops that these values depend on to the front, in order, and returns their count.
size_t hoist(Program &program, const Values &values);

/// Makes every op and output use the mapped value in place of its key.
void replaceUses(Program &program, const std::map<ValueId, ValueId> &replacements);

/// For each value, the index of the last op that needs its memory, through views too. An output
/// gets the number of ops; a value that nothing uses gets its own op, or -1 if it is an input. A
/// fusion's outside operands live until the op after the fusion.
std::vector<int> lastUses(const Program &program);

/// For each value, whether it has memory of its own in the arena.
std::vector<bool> valuesInArena(const Program &program);

/// Stands in for a memory plan: each such value gets a buffer of its own, which grows to fit it.
void giveEachValueABuffer(Program &program);

} // namespace shardc::ir

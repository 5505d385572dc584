#pragma once

#include "passes/table_choice.h"

/// Keeping a plan within the memory of its processes.
namespace shardc::passes {

struct MemoryLimit {
  BytesByRole bytes = BytesByRole::unlimited();
  /// Where the limit comes from, as in "that --memory-per-role allows".
  std::string source;
};

/// The memory that is left for the tables of a model in `auto`, found by compiling it until all
/// else fits beside them, or until no choice frees more.
BytesByRole budgetForTables(const ir::Module &model, const DistinctIdsByTable &distinctIds,
                            BytesByRole limit);

/// Throws, with the sizes and the fix, if a process of the plan needs more.
void checkFitsMemory(const ir::Module &plan, const MemoryLimit &limit);

} // namespace shardc::passes

#pragma once

#include "passes/table_choice.h"

/// Keeping a plan within the memory of its processes.
namespace shardc::passes {

struct MemoryLimit {
  BytesByRole bytes = BytesByRole::unlimited();
  /// Where the limit comes from, as in "that --memory-per-role allows".
  std::string source;

  static MemoryLimit given(int64_t bytes) {
    return {.bytes = {.trainer = bytes, .server = bytes},
            .source = "that --memory-per-role allows"};
  }
};

/// The facts with which a model in `auto` fits, found by compiling it again and again. If none are
/// found, the plan that they give does not fit.
PlacementFacts factsThatFit(const ir::Module &model, DistinctIdsByTable distinctIds,
                            BytesByRole limit);

/// Throws, with the sizes and the fix, if a process of the plan needs more. `wasFitted` tells
/// whether its placements were chosen under this limit.
void checkFitsMemory(const ir::Module &plan, const MemoryLimit &limit, bool wasFitted = false);

} // namespace shardc::passes

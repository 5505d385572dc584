#pragma once

#include "passes/place/stage_assignment.h"

#include <vector>

/// Where and when the ops of a program run, once cut-stages has put its `cross` ops in.
namespace shardc::passes {

/// For each value, the rank that has it, or `kEveryRank` if whichever needs it computes it.
std::vector<int> ranksOfValues(const ir::Module &module, const ir::Program &program,
                               const StageAssignment &assignment);

/// Reorders the ops so that ranks work at the same time: a rank first computes what it must send,
/// and does all else that it can before it waits to receive.
void orderForOverlap(ir::Program &program, const std::vector<int> &ranks);

} // namespace shardc::passes

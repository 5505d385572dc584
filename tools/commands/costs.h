#pragma once

#include "ir/core/module.h"
#include "runtime/channel/peer.h"

#include <string>
#include <vector>

/// The rows that a plan will read and the memory that it will take, worked out from its ops.
namespace shardc::tools {

/// The distinct ids that a trainer finds in its share of a step, for tables that take the same ids.
struct DistinctIdList {
  std::string symbol;
  ir::Strings tables;
  int64_t count = 0;
};
/// `counts` has a number for each list, or one for all, or none. No list gets more than it can
/// have.
std::vector<DistinctIdList> idListsOf(const ir::Module &plan, const std::vector<int64_t> &counts);

/// The rows that a trainer reads in a step or, in `geo`, between exchanges, if no id comes twice.
double rowsRead(const ir::Module &plan, const std::vector<DistinctIdList> &lists,
                const ir::Parameter &table);

struct Footprint {
  /// Weights and optimizer state. A hashed table counts as full, or if it has no limit as empty.
  int64_t held = 0;
  int64_t arena = 0;
  /// Whether it holds a hashed table with no limit.
  bool grows = false;

  int64_t total() const { return held + arena; }
};
Footprint footprintOf(const ir::Module &plan, const std::vector<DistinctIdList> &lists,
                      runtime::Peer process);

} // namespace shardc::tools

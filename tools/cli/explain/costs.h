#pragma once

#include "ir/core/module.h"
#include "runtime/net/peer.h"

#include <llvm/ADT/StringMap.h>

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

/// By table, the rows that a trainer reads in a step or, in `geo`, between exchanges, if no id
/// comes twice. A table that no step reads is left out.
using RowsRead = llvm::StringMap<double>;
RowsRead rowsRead(const ir::Module &plan, const std::vector<DistinctIdList> &lists);

/// A hashed table's rows, if it is full. One with no limit counts with the rows that it starts
/// from.
int64_t expectedRowsOf(const ir::Parameter &table);

struct Footprint {
  /// Weights and optimizer state.
  int64_t held = 0;
  /// What hashed tables need to find, admit, evict and save their rows.
  int64_t index = 0;
  int64_t arena = 0;
  /// Whether it holds a hashed table with no limit.
  bool grows = false;

  int64_t total() const { return held + index + arena; }
};
Footprint footprintOf(const ir::Module &plan, const RowsRead &read, runtime::Peer process);

} // namespace shardc::tools

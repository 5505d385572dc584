#pragma once

#include "ir/core/module.h"

#include <llvm/ADT/StringMap.h>

#include <string>
#include <vector>

/// How many rows of each embedding table a plan reads. Traffic and memory both depend on it.
namespace shardc::passes {

/// The distinct ids in a trainer's local batch, for the tables that are looked up by the same ids.
struct DistinctIdList {
  std::string symbol;
  ir::Strings tables;
  int64_t count = 0;
};
/// `counts` has a number for each list, or one number for all lists, or none. Without a number, no
/// id is taken to repeat. A count is lowered to the most that its list can hold.
std::vector<DistinctIdList> idListsOf(const ir::Module &plan, const std::vector<int64_t> &counts);

/// For each table, the rows that a trainer reads in a step or, in `geo`, between exchanges. A table
/// that no step reads is left out.
using RowsRead = llvm::StringMap<double>;
RowsRead rowsRead(const ir::Module &plan, const std::vector<DistinctIdList> &lists);

} // namespace shardc::passes

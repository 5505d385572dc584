#pragma once

#include "passes/analysis/table_time.h"

#include <limits>
#include <map>
#include <string>
#include <vector>

namespace shardc::passes {

/// A number of bytes for each process of a role.
struct BytesByRole {
  int64_t trainer = 0, server = 0;

  static BytesByRole unlimited() {
    return {.trainer = std::numeric_limits<int64_t>::max(),
            .server = std::numeric_limits<int64_t>::max()};
  }
  int64_t of(ir::Role role) const { return role == ir::Role::Server ? server : trainer; }
};

/// By the table that a `distinct_ids` names. Without an entry, no id is taken to repeat.
using DistinctIdsByTable = std::map<std::string, DistinctIds>;

/// What choose-placements cannot tell from the module.
struct PlacementFacts {
  DistinctIdsByTable distinctIds;
  /// The memory for all embedding tables together.
  BytesByRole budget = BytesByRole::unlimited();
  /// By table: the option to take, where the budget alone found no fit.
  std::map<std::string, size_t> forced;
};

struct TableChoice {
  struct Option {
    ir::Placement placement;
    double seconds = 0;
    BytesByRole bytes;
  };
  enum class Reason : uint8_t {
    SetByJob,
    Fastest,
    /// Sharding would be faster for this table, but too few would share the exchanges' cost.
    NotWorthExchanges,
    FasterDoNotFit,
  };

  std::string table;
  DistinctIds ids;
  /// The fastest first. A table that grows with no limit is never replicated, unless the job says.
  std::vector<Option> options;
  size_t chosen = 0;
  Reason reason = Reason::Fastest;

  const Option &option() const { return options[chosen]; }
};

/// The pass choose-placements. If the tables exceed the budget, it comes as near as it can.
std::vector<TableChoice> choosePlacementsFrom(ir::Module &module, const PlacementFacts &facts);

} // namespace shardc::passes

#pragma once

#include "ir/core/cluster.h"

#include <compare>
#include <vector>

namespace shardc::passes {

/// One process of a cluster, as the cost model counts it. Servers sort before trainers.
struct Process {
  ir::Role role = ir::Role::Trainer;
  int index = 0;

  static constexpr Process trainer(int index) { return {ir::Role::Trainer, index}; }
  static constexpr Process server(int index) { return {ir::Role::Server, index}; }

  auto operator<=>(const Process &) const = default;
};

inline std::vector<Process> processesOf(const ir::Cluster &cluster) {
  std::vector<Process> processes;
  for (const ir::Role role : {ir::Role::Server, ir::Role::Trainer})
    for (int index = 0; index < cluster.count(role); ++index)
      processes.push_back({.role = role, .index = index});
  return processes;
}

} // namespace shardc::passes

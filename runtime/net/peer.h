#pragma once

#include "ir/core/cluster.h"
#include "ir/support/enum_names.h"

#include <compare>
#include <string>

namespace shardc::runtime {

/// One process of a job. Servers sort before trainers.
struct Peer {
  ir::Role role = ir::Role::Trainer;
  int index = 0;

  static constexpr Peer trainer(int index) { return {.role = ir::Role::Trainer, .index = index}; }
  static constexpr Peer server(int index) { return {.role = ir::Role::Server, .index = index}; }

  std::string name() const { return fmt::format("{} {}", nameOf(role), index); }
  auto operator<=>(const Peer &) const = default;
};

} // namespace shardc::runtime

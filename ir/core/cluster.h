#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>

namespace shardc::ir {

enum class Mode : uint8_t { Local, Sync, Async, Geo, Allreduce, Hybrid, Staged };
constexpr auto namesOf(Mode) {
  return std::array{"local", "sync", "async", "geo", "allreduce", "hybrid", "staged"};
}

enum class Layout : uint8_t { Merged, SplitDense, Sliced };
constexpr auto namesOf(Layout) { return std::array{"merged", "split-dense", "sliced"}; }

/// `Model` marks a program that has not been split into roles.
enum class Role : uint8_t { Model, Server, Trainer };
constexpr auto namesOf(Role) { return std::array{"model", "server", "trainer"}; }

inline constexpr int kMaxProcessesPerRole = 1024;

/// What a plan is compiled for. Ranks and addresses are bound at launch.
struct Cluster {
  Mode mode = Mode::Local;
  Layout layout = Layout::Merged;
  int trainers = 1;
  int servers = 0;
  /// In `async`, the most steps by which a trainer may lead the slowest. Empty for no bound.
  std::optional<int> maxStaleness;
  /// In `geo`, the steps between exchanges; 0 in any other mode.
  int geoSteps = 0;

  /// Whether a trainer's share is a batch of its own, and no part of one step with the others'.
  bool trainsApart() const { return mode == Mode::Async || mode == Mode::Geo; }
  bool needsServers() const { return mode == Mode::Sync || mode == Mode::Hybrid || trainsApart(); }
  /// Whether each trainer keeps a copy of the dense parameters, and all update it alike.
  bool replicatesDense() const { return mode == Mode::Allreduce || mode == Mode::Hybrid; }
  /// The parts into which a batch is dealt. In `staged`, every rank sees all of it.
  int shares() const { return mode == Mode::Staged ? 1 : trainers; }
  int count(Role role) const { return role == Role::Server ? servers : trainers; }
  bool operator==(const Cluster &) const = default;
};

} // namespace shardc::ir

#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>

namespace shardc::ir {

/// A preset: how the trainers keep in step, and the default placement of each group.
enum class Mode : uint8_t { Local, Sync, Async, Geo, Allreduce, Hybrid, Staged, Sharded, Auto };
constexpr auto namesOf(Mode) {
  return std::array{"local",  "sync",   "async",   "geo", "allreduce",
                    "hybrid", "staged", "sharded", "auto"};
}

/// Where a group of parameters is stored and updated.
enum class Placement : uint8_t {
  /// Every trainer has a whole copy, and applies the same update to it.
  Replicated,
  /// The parameter servers each hold and update a partition, and trainers pull what they read.
  Servers,
  /// The trainers each hold and update a partition of an embedding table's rows.
  Sharded,
};
constexpr auto namesOf(Placement) { return std::array{"replicated", "servers", "sharded"}; }

/// How dense parameters are grouped and partitioned over the servers.
enum class Layout : uint8_t { Merged, SplitDense, Sliced };
constexpr auto namesOf(Layout) { return std::array{"merged", "split-dense", "sliced"}; }

/// `Model` marks a program that has not been split into roles.
enum class Role : uint8_t { Model, Server, Trainer };
constexpr auto namesOf(Role) { return std::array{"model", "server", "trainer"}; }

inline constexpr int kMaxProcessesPerRole = 1024;
/// Paddle's default for the steps between two exchanges.
inline constexpr int kDefaultGeoSteps = 100;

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

  /// Whether each trainer steps at its own pace, with its local batch as a whole batch.
  bool isAsynchronous() const { return mode == Mode::Async || mode == Mode::Geo; }
  /// Whether each update uses the sum of all trainers' gradients: synchronous data parallelism.
  bool sumsGradients() const {
    return mode != Mode::Local && mode != Mode::Staged && !isAsynchronous();
  }
  /// The placement of a group for which the job chooses none. In `auto`, choose-placements
  /// decides again for each table.
  Placement defaultPlacement(bool isTable) const {
    if (isTable && (mode == Mode::Sharded || mode == Mode::Auto))
      return Placement::Sharded;
    const bool isServed =
        mode == Mode::Sync || isAsynchronous() || (mode == Mode::Hybrid && isTable);
    return isServed ? Placement::Servers : Placement::Replicated;
  }
  /// Whether a plan for this cluster can have a group with this placement.
  bool supports(Placement placement) const {
    return placement == Placement::Servers ? servers > 0 : sumsGradients() || mode == Mode::Local;
  }
  bool needsServers() const { return defaultPlacement(/*isTable=*/true) == Placement::Servers; }
  bool allowsServers() const { return needsServers() || mode == Mode::Auto; }
  /// The number of local batches in a global batch. In `staged`, every rank sees the whole batch.
  int localBatches() const { return mode == Mode::Staged ? 1 : trainers; }
  int count(Role role) const { return role == Role::Server ? servers : trainers; }
  bool operator==(const Cluster &) const = default;
};

} // namespace shardc::ir

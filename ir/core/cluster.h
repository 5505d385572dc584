#pragma once

#include <array>
#include <compare>
#include <cstdint>

namespace shardc::ir {

enum class Mode : uint8_t { Local, Sync };
constexpr auto namesOf(Mode) { return std::array{"local", "sync"}; }

enum class Layout : uint8_t { Merged, SplitDense };
constexpr auto namesOf(Layout) { return std::array{"merged", "split-dense"}; }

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

  int count(Role role) const { return role == Role::Server ? servers : trainers; }
  bool operator==(const Cluster &) const = default;
};

} // namespace shardc::ir

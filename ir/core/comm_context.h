#pragma once

#include "ir/core/cluster.h"
#include "ir/core/job.h"

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace shardc::ir {

/// One server's part of a group of parameters.
///
/// Dense parameters lie end to end, and each section takes the next `size` elements. An embedding
/// table has a section for each of the n servers, in order: section s holds the `size` rows with
/// id % n == s.
struct Section {
  std::string name; ///< Empty in a Group; build-contexts names what is sent.
  int server = 0;
  int64_t size = 0;

  bool operator==(const Section &) const = default;
};

/// Parameters that are placed and communicated together: dense parameters, or one embedding table.
/// A parameter in no group, such as a frozen dense one, stays on the trainers that read it.
struct Group {
  std::string name;
  bool isSparse = false;
  bool hasGradient = true; ///< False for a frozen table, which is read but never updated.
  std::vector<std::string> parameters;
  Placement placement = Placement::Replicated;
  std::vector<Section> sections; ///< Empty unless the group is partitioned over the servers.

  bool operator==(const Group &) const = default;
};

/// The direction of a message, as a trainer sees it.
enum class Direction : uint8_t { Send, Receive };
constexpr auto namesOf(Direction) { return std::array{"send", "receive"}; }

enum class ContextKind : uint8_t { Dense, Sparse, StepCounter };
constexpr auto namesOf(ContextKind) { return std::array{"dense", "sparse", "step_counter"}; }

/// What a communication op moves, to or from whom, and in which sections.
struct CommContext {
  std::string name; ///< Unique in the plan.
  Direction direction = Direction::Send;
  ContextKind kind = ContextKind::Dense;
  int tableId = 0; ///< Shared by the send and receive contexts of one group.
  std::vector<std::string> parameters;
  std::vector<Section> sections;
  WireType wire = WireType::F32;

  bool operator==(const CommContext &) const = default;
};

inline constexpr const char *kStepCounterName = "@PS_STEP_COUNTER@";

inline std::string gradientName(const std::string &parameter) { return parameter + "@GRAD"; }

} // namespace shardc::ir

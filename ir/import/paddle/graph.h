#pragma once

#include "ir/import/paddle/program.h"

#include <optional>
#include <set>

namespace shardc::ir::paddle {

/// Paddle's number for the kind of variable that is a list of tensors.
inline constexpr auto kTensorArray = static_cast<VarType>(13);

/// A variable as it is just before a node runs. Later nodes may overwrite it.
struct VariableVersion {
  std::string name;
  size_t before = 0;
};

/// Which of a program's forward nodes feeds which.
class ForwardGraph {
public:
  explicit ForwardGraph(const Program &program, size_t block = 0);

  const Program &program;
  size_t block;
  /// The forward nodes in their order.
  std::vector<Node> nodes;

  /// The index of the node that wrote this version. Empty for a parameter or for data.
  std::optional<size_t> writerOf(const VariableVersion &version) const;
  /// What the slot's first variable holds as the node starts, or as it ends.
  VariableVersion inputOf(size_t node, std::string_view slot) const;
  VariableVersion outputOf(size_t node, std::string_view slot) const;

  /// The block that a `while` repeats. Empty for any other node, or unless that block comes later.
  std::optional<size_t> bodyOf(const Node &node) const;

  /// For each node, whether any of these versions depends on it.
  std::vector<bool> neededBy(const std::vector<VariableVersion> &versions) const;
  /// Whether the variable is persistable, or was computed from one that is.
  bool dependsOnState(const VariableVersion &version) const;
  /// Whether any forward node writes the variable.
  bool isWritten(std::string_view name) const { return writers_.contains(name); }

private:
  std::map<std::string, std::vector<size_t>, std::less<>> writers_;
  std::vector<bool> dependsOnState_;
};

/// The variables of all slots.
std::vector<std::string> namesIn(const Node::Arguments &arguments);

/// The variables that the node's results depend on.
std::vector<std::string> namesRead(const Node &node);
/// The variables that the node gives new values.
std::vector<std::string> namesWritten(const Node &node);

/// Whether the node only hands the program its data.
bool suppliesData(const Node &node);

} // namespace shardc::ir::paddle

#pragma once

#include "ir/import/paddle/program.h"

#include <optional>
#include <set>

namespace shardc::ir::paddle {

/// A variable as it is just before a node runs. Later nodes may overwrite it.
struct Reading {
  std::string name;
  size_t before = 0;
};

/// Which of a program's forward nodes feeds which.
class ForwardGraph {
public:
  explicit ForwardGraph(const Program &program);

  const Program &program;
  /// The forward nodes in their order.
  std::vector<Node> nodes;

  /// The index of the node that wrote it last. Empty for a parameter or for data.
  std::optional<size_t> writerOf(const Reading &reading) const;
  /// What the slot's first variable holds as the node starts, or as it ends.
  Reading inputOf(size_t node, std::string_view slot) const;
  Reading outputOf(size_t node, std::string_view slot) const;

  /// For each node, whether any of these depends on it.
  std::vector<bool> neededBy(const std::vector<Reading> &readings) const;
  /// Whether it is a persistable variable, or was computed from one.
  bool dependsOnState(const Reading &reading) const;
  /// Whether any forward node writes the variable.
  bool isWritten(std::string_view name) const { return writers_.contains(name); }

private:
  std::map<std::string, std::vector<size_t>, std::less<>> writers_;
  std::vector<bool> dependsOnState_;
};

/// The variables of all slots.
std::vector<std::string> namesIn(const Node::Arguments &arguments);

/// Whether the node only hands the program its data.
bool suppliesData(const Node &node);

} // namespace shardc::ir::paddle

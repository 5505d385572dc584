#pragma once

#include "ir/import/paddle/gradients.h"
#include "ir/import/paddle/lowering.h"

namespace shardc::ir::paddle {

/// What a variable holds.
struct Binding {
  /// Empty for a side output that is not computed.
  std::optional<Operand> operand;
  /// Where the variable is a selection, the mask of the elements that count.
  std::optional<ValueId> mask;
  /// The node that wrote it, or null.
  const Node *writer = nullptr;
};

/// Lowers nodes in their order, and keeps what each variable holds by then.
class NodeImporter {
public:
  NodeImporter(Builder &builder, ProgramContext program, const GradientReach &gradients)
      : builder_(builder), program_(std::move(program)), gradients_(gradients) {}

  void addInput(const std::string &name, ValueId value);
  /// With `obeysStops`, no gradient passes a variable that the program lets none reach.
  void addNode(size_t index, bool obeysStops) { addNode(program_, index, obeysStops); }

  /// Null if nothing has defined the variable yet.
  const Binding *find(const std::string &name) const;
  /// Throws, naming the reader, unless the binding has an operand.
  const Operand &operandOf(const Binding *binding, const std::string &name,
                           std::string_view reader) const;

private:
  void addNode(const ProgramContext &program, size_t index, bool obeysStops);
  void addLoop(const NodeContext &c, bool obeysStops);
  bool isArray(const std::string &name) const;
  NodeContext::Arguments argumentsOf(const Node &node, const Lowering &lowering) const;
  Strings outputNames(const Node &node, const Lowering &lowering) const;
  bool readsWideIds(const Node &node) const;
  bool mayOverflow(const NodeContext &c, const Variable *declared) const;
  Operand finished(const NodeContext &c, const std::string &name, Operand result, bool obeysStops);
  void nameValues(ValueId firstValue, const Strings &names, const Operands &results);

  Builder &builder_;
  ProgramContext program_;
  const GradientReach &gradients_;
  std::map<std::string, Binding> variables_;
  std::set<std::string> wideIds_;
  /// The bodies of loops, by their blocks. Bindings point at their nodes.
  std::map<size_t, ForwardGraph> bodies_;
  int64_t unrolledNodes_ = 0;
};

} // namespace shardc::ir::paddle

#pragma once

#include "ir/import/paddle/graph.h"
#include "ir/support/error.h"

#include <llvm/ADT/ArrayRef.h>

#include <optional>
#include <set>

namespace shardc::ir::paddle {

using SavedValues = std::map<std::string, std::vector<float>>;

/// A training program to be walked from its updates back, with the ops explained so far.
class TrainingGraph {
public:
  TrainingGraph(const Program &main, const Program *startup, const SavedValues &saved);

  const Program &program() const { return main_; }
  const SavedValues &saved() const { return saved_; }

  /// The op whose result `user`, an op of the first block, sees under this name. Null for none.
  const Node *writerOf(std::string_view name, const Node &user) const;
  /// Like `writerOf`, for the first variable of one of `user`'s slots. Null unless the op has one
  /// of these types.
  const Node *source(const Node &user, std::string_view slot,
                     llvm::ArrayRef<std::string_view> types) const;
  bool isEverWritten(std::string_view name) const { return writers_.contains(name); }

  /// What the startup program fills the variable with. Empty without one; throws where it gives
  /// the variable anything but a constant.
  std::optional<double> startupValue(const std::string &name) const;

  void explain(const Node &node) { explained_.insert(&node); }
  bool isExplained(const Node &node) const { return explained_.contains(&node); }
  /// An error that reads "NODE WHY", with the usual fix.
  Error refusal(const Node &node, std::string_view why) const;

private:
  const Program &main_;
  const SavedValues &saved_;
  /// The ops that write each variable, in the order in which they run.
  std::map<std::string, std::vector<const Node *>, std::less<>> writers_;
  std::map<std::string, const Node *> startupWriters_;
  std::set<const Node *> explained_;
};

/// The variables of one slot.
std::vector<std::string> namesIn(const Node::Arguments &arguments, std::string_view slot);

/// A float or integer attribute. A float is the shortest decimal that gives the same f32, which is
/// the number that the model's author wrote.
double numberOf(const Node &node, std::string_view attribute, double fallback = 0);

/// The value of a fill_constant that takes it from no other variable.
std::optional<double> constantOf(const Node *node);
/// The factor of a `scale` that adds no bias and takes it from no other variable.
std::optional<double> factorOf(const Node *node);

} // namespace shardc::ir::paddle

// An op's stage is that of its deepest operand and a few ops more. So the stages form a tree, and
// one walk through it grows and shrinks a single stage, where a walk for each op would be
// quadratic.
#include "passes/analysis/cut_costs.h"

#include "ir/core/dataflow.h"
#include "ir/core/op_def.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/STLExtras.h>

namespace shardc::passes {

using namespace ir;

namespace {

/// A set of ops that holds all that they need, with its costs.
class GrowingStage {
public:
  GrowingStage(const Module &module, const Program &model, const std::vector<bool> &isEverywhere,
               BytesOfType bytesOf)
      : module_(module), model_(model), isEverywhere_(isEverywhere), bytesOf_(bytesOf),
        sources_(definingOps(model)), usesOutside_(model.values.size()), isIn_(model.ops.size()) {
    for (const Op &op : model.ops)
      for (const ValueId operand : op.operands)
        ++usesOutside_[operand];
    for (const Output &output : model.outputs)
      ++usesOutside_[output.value];
  }

  const CutCosts &costs() const { return costs_; }
  size_t size() const { return members_.size(); }

  void addWithNeeds(const Op &last) {
    for (std::vector<const Op *> wanted{&last}; !wanted.empty();) {
      const Op *op = wanted.back();
      wanted.pop_back();
      if (op == nullptr || has(op))
        continue;
      members_.push_back(op);
      move(*op, 1);
      for (const ValueId operand : op->operands)
        wanted.push_back(sources_[operand]);
    }
  }

  /// Takes out the ops that came last.
  void shrinkTo(size_t size) {
    for (; members_.size() > size; members_.pop_back())
      move(*members_.back(), -1);
  }

private:
  bool has(const Op *op) const { return op != nullptr && isIn_[op - model_.ops.data()]; }

  /// Adds the value to the costs, or with a `sign` of -1 takes it off, if it crosses.
  void count(ValueId value, int sign) {
    if (!has(sources_[value]) || usesOutside_[value] == 0 || isEverywhere_[value])
      return;
    costs_.crossingValues += sign;
    costs_.crossingBytes += sign * bytesOf_(model_.typeOf(value));
  }

  /// Into the stage, or with a `sign` of -1 out of it.
  void move(const Op &op, int sign) {
    for (const ValueId result : op.results)
      count(result, -1);
    isIn_[&op - model_.ops.data()] = sign > 0;
    for (const ValueId result : op.results)
      count(result, 1);
    for (const ValueId operand : op.operands) {
      count(operand, -1);
      usesOutside_[operand] -= sign;
      count(operand, 1);
    }
    if (op.def->effect != Effect::ReadsParameters)
      return;
    const Parameter &read = module_.parameter(op.get<std::string>("parameter"));
    const int readers = readers_[&read] += sign;
    if (!read.isHashed && readers == (sign > 0 ? 1 : 0))
      costs_.weights += sign * read.elements();
  }

  const Module &module_;
  const Program &model_;
  const std::vector<bool> &isEverywhere_;
  BytesOfType bytesOf_;
  std::vector<const Op *> sources_, members_;
  std::vector<int> usesOutside_;
  std::vector<bool> isIn_;
  llvm::DenseMap<const Parameter *, int> readers_;
  CutCosts costs_;
};

} // namespace

/// For each of the first `count` ops, the ops whose deepest operand it makes. One more list has
/// the ops with no such operand.
static std::vector<std::vector<size_t>> treeOfStages(const Program &model, size_t count) {
  const std::vector<const Op *> sources = definingOps(model);
  std::vector<std::vector<size_t>> children(count + 1);
  std::vector<int> depths(count + 1);
  for (size_t index = 0; index < count; ++index) {
    size_t parent = count;
    for (const ValueId operand : model.ops[index].operands)
      if (sources[operand] != nullptr &&
          depths[sources[operand] - model.ops.data()] > depths[parent])
        parent = sources[operand] - model.ops.data();
    depths[index] = depths[parent] + 1;
    children[parent].push_back(index);
  }
  return children;
}

std::vector<CutCosts> cutCostsOf(const Module &module, const Program &model, size_t count,
                                 const std::vector<bool> &isEverywhere, BytesOfType bytesOf) {
  const std::vector<std::vector<size_t>> children = treeOfStages(model, count);
  GrowingStage stage(module, model, isEverywhere, bytesOf);
  std::vector<CutCosts> costs(count);
  // Each op that is still to be seen, with the size of its parent's stage.
  std::vector<std::pair<size_t, size_t>> waiting;
  for (const size_t root : children[count])
    waiting.emplace_back(root, 0);
  while (!waiting.empty()) {
    const auto [index, size] = waiting.back();
    waiting.pop_back();
    stage.shrinkTo(size);
    stage.addWithNeeds(model.ops[index]);
    costs[index] = stage.costs();
    for (const size_t child : children[index])
      waiting.emplace_back(child, stage.size());
  }
  return costs;
}

} // namespace shardc::passes

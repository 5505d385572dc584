#include "ir/core/dataflow.h"
#include "ir/import/paddle/schedule_scalars.h"
#include "ir/import/paddle/training_parts.h"
#include "ir/ops/optimizer.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::ir::paddle {

namespace {

/// Conditions that all hold. Each is a comparison's number, or its negative for the opposite.
using Conjunction = std::set<int>;

struct ScheduleValue {
  Scalar scalar;
  /// The comparisons that the value stands for, if it is a condition.
  Conjunction meaning;
  /// For a variable that only conditional blocks set: the condition under which none of them runs.
  /// An empty conjunction always holds.
  std::optional<Conjunction> unsetWhen;
};

/// Traces the ops that the learning rates depend on, taking both sides of each branch.
class ScheduleReader {
public:
  ScheduleReader(TrainingGraph &graph, const Module &module, ir::Program &schedule)
      : graph_(graph), b_(module, schedule) {}

  void run(const Node &node, size_t block = 0) {
    if (!mayBeSchedule(node.type))
      throw graph_.refusal(node, "is part of the learning rate, and no op of a known schedule");
    if (node.type == "conditional_block")
      runConditionally(node, block);
    else
      values_[node.output("Out")] = node.type == "increment" ? count(node) : compute(node);
  }

  ScheduleValue read(const std::string &name, const Node &user) {
    const auto found = values_.find(name);
    if (found != values_.end() && !found->second.unsetWhen)
      return found->second;
    if (found != values_.end() && user.type == "select_input")
      return {.scalar = found->second.scalar};
    if (found != values_.end() || graph_.isEverWritten(name))
      throw graph_.refusal(user, fmt::format("may read what an earlier step left in '{}'", name));
    return {.scalar = startOf(name, user)};
  }

  /// False if some value was neither saved nor in a startup program.
  bool isKnown() const { return isKnown_; }

private:
  Scalar startOf(const std::string &name, const Node &user) {
    const Variable *variable = graph_.program().find(name);
    if (variable == nullptr || !variable->persistable)
      throw graph_.refusal(user,
                           fmt::format("takes its learning rate from '{}', which is fed", name));
    if (const auto saved = graph_.saved().find(name);
        saved != graph_.saved().end() && !saved->second.empty())
      return {.first = saved->second.front()};
    const std::optional<double> start = graph_.startupValue(name);
    isKnown_ &= start.has_value();
    return {.first = start.value_or(0)};
  }

  ScheduleValue count(const Node &node) {
    const std::string counter = node.input("X");
    if (node.output("Out") != counter || values_.contains(counter) || isInBranch_)
      throw graph_.refusal(node, "does not count steps");
    const Scalar stride{.first = numberOf(node, "step", 1)};
    const Scalar first = b_.apply("add", {startOf(counter, node), stride});
    return {.scalar = b_.apply("add", {b_.apply("mul", {b_.step(), stride}), first})};
  }

  bool isFloat(const std::string &name) const {
    const Variable *variable = graph_.program().find(name);
    return variable != nullptr &&
           (variable->dtype == VarType::Float32 || variable->dtype == VarType::Float64);
  }

  ScheduleValue compute(const Node &node) {
    if (node.type == "select_input")
      return select(node);
    if (node.inputs.size() != node.inputs.count("X") + node.inputs.count("Y"))
      throw graph_.refusal(node, "takes a setting from another variable");
    const auto operand = [&](std::string_view slot) {
      return node.inputs.contains(slot) ? read(node.input(slot), node) : ScheduleValue();
    };
    ScheduleValue x = operand("X");
    const ScheduleValue y = operand("Y");
    const bool rounds = node.type == "elementwise_div" || node.type == "scale" ||
                        (node.type == "cast" && isFloat(node.input("X")));
    if (rounds && !isFloat(node.output("Out")))
      throw graph_.refusal(node, "computes a learning rate in whole numbers");
    if (node.type == "cast" || node.type == "assign")
      return x;
    return {.scalar = b_.lower(node, x.scalar, y.scalar),
            .meaning = meaningOf(node, x.meaning, y.meaning)};
  }

  Conjunction meaningOf(const Node &node, Conjunction x, Conjunction y) {
    if (node.type == "logical_not" && x.size() == 1)
      return {-*x.begin()};
    if (node.type != "logical_and" || x.empty() || y.empty())
      return {++comparisons_};
    x.merge(y);
    return x;
  }

  ScheduleValue select(const Node &node) {
    const Strings choices = namesIn(node.inputs, "X");
    if (choices.size() != 2)
      throw graph_.refusal(node, "does not choose between two values");
    return {.scalar =
                b_.apply("choose", {read(node.input("Mask"), node).scalar,
                                    read(choices[1], node).scalar, read(choices[0], node).scalar})};
  }

  /// A switch's cases each add one condition to the opposites of those before, and its default
  /// adds none. Only then is its variable set at every step.
  static std::optional<Conjunction> stillUnset(Conjunction unset, const Conjunction &guard) {
    std::vector<int> added;
    std::ranges::set_difference(guard, unset, std::back_inserter(added));
    if (added.empty())
      return std::nullopt;
    if (added.size() == 1)
      unset.insert(-added.front());
    return unset;
  }

  void runConditionally(const Node &node, size_t block) {
    const auto inner = static_cast<size_t>(node.get<int64_t>("sub_block"));
    const ScheduleValue guard = read(node.input("Cond"), node);
    if (inner <= block || inner >= graph_.program().blocks.size() ||
        !entered_.insert(inner).second || numberOf(node, "is_scalar_condition") == 0 ||
        guard.meaning.empty())
      throw graph_.refusal(node, "is no branch on one comparison to a block of its own");

    std::map<std::string, ScheduleValue> outer = values_;
    const bool wasInBranch = std::exchange(isInBranch_, true);
    for (const Node &each : graph_.program().blocks[inner].nodes)
      run(each, inner);
    isInBranch_ = wasInBranch;
    for (const std::string &name : namesIn(node.outputs, "Out")) {
      const Scalar taken = read(name, node).scalar;
      const auto [entry, isNew] =
          outer.try_emplace(name, ScheduleValue{.scalar = taken, .unsetWhen = Conjunction()});
      ScheduleValue &slot = entry->second;
      if (!isNew)
        slot = {.scalar = b_.apply("choose", {guard.scalar, taken, slot.scalar}),
                .unsetWhen = slot.unsetWhen};
      if (slot.unsetWhen)
        slot.unsetWhen = stillUnset(*slot.unsetWhen, guard.meaning);
    }
    values_ = std::move(outer);
  }

  TrainingGraph &graph_;
  ScalarBuilder b_;
  std::map<std::string, ScheduleValue> values_;
  std::set<size_t> entered_;
  int comparisons_ = 0;
  bool isKnown_ = true, isInBranch_ = false;
};

} // namespace

/// The variable with the learning rate that all parameters share, before this parameter's own
/// factor.
static std::string sharedRateOf(TrainingGraph &graph, Update &update) {
  const Node *product = graph.source(*update.node, "LearningRate", {"scale", "elementwise_mul"});
  if (product == nullptr ||
      product->get<std::string>("op_namescope").find("scale_with_param_lr") == std::string::npos)
    return update.node->input("LearningRate");
  const Node *constant = graph.source(*product, "Y", {"fill_constant"});
  const std::optional<double> factor =
      constant != nullptr ? constantOf(constant) : factorOf(product);
  if (!factor)
    throw graph.refusal(*product, "multiplies a learning rate by other than a constant");
  update.optimizer.settings[update_key::kRateFactor] = *factor;
  graph.explain(*product);
  return product->input("X");
}

/// The ops of the first block that the variable depends on, in their order.
static std::vector<const Node *> nodesBehind(const Program &program, const std::string &variable) {
  std::set<std::string> names{variable};
  std::vector<const Node *> nodes;
  const auto isWanted = [&](const std::string &name) { return names.contains(name); };
  for (const Node &node : llvm::reverse(program.nodes()))
    if (llvm::any_of(namesIn(node.outputs), isWanted)) {
      nodes.push_back(&node);
      for (const std::string &name : namesIn(node.inputs))
        names.insert(name);
    }
  std::ranges::reverse(nodes);
  return nodes;
}

void readLearningRates(TrainingGraph &graph, Updates &updates, Module &module) {
  std::map<std::string, std::vector<Update *>> users;
  for (Update &update : llvm::make_second_range(updates))
    users[sharedRateOf(graph, update)].push_back(&update);

  bool hasSchedule = false;
  for (const auto &[name, updatesOfRate] : users) {
    ir::Program schedule{.phase = phase::kSchedule};
    ScheduleReader reader(graph, module, schedule);
    for (const Node *node : nodesBehind(graph.program(), name)) {
      if (node > updatesOfRate.front()->node && node->output("Out") == name)
        throw graph.refusal(*node, "changes the learning rate after an update has used it");
      reader.run(*node);
      graph.explain(*node);
    }
    const Scalar rate = reader.read(name, *updatesOfRate.front()->node).scalar;
    if (!reader.isKnown())
      continue;
    for (Update *update : updatesOfRate) {
      update->optimizer.settings[update_key::kRate] = rate.first;
      if (rate.value)
        update->optimizer.settings[update_key::kScheduled] = 1;
    }
    if (!rate.value)
      continue;
    if (std::exchange(hasSchedule, true))
      throw graph.refusal(*updatesOfRate.front()->node, "follows a second schedule");
    schedule.outputs.push_back({.name = output::kRate, .value = *rate.value});
    removeDeadCode(schedule);
    module.programs.push_back(std::move(schedule));
  }
}

bool mayBeSchedule(std::string_view type) {
  return ScalarBuilder::isArithmetic(type) ||
         llvm::is_contained({"assign", "cast", "conditional_block", "increment", "select_input"},
                            type);
}

} // namespace shardc::ir::paddle

#include "ir/import/paddle/pir_backward.h"

#include "ir/support/error.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

namespace shardc::ir::paddle::pir {

/// Forward ops whose gradient op is not named after them, each with that op's name.
static constexpr std::array<std::pair<std::string_view, std::string_view>, 9> kMirrorOps{{
    {"add_n", "scale"},
    {"assign", "assign"},
    {"cast", "cast"},
    {"print", "print"},
    {"scale", "scale"},
    {"sign", "scale"},
    {"split", "concat"},
    {"split_with_num", "concat"},
    {"unbind", "stack"},
}};

static bool isGradientOp(const Operation &op) { return op.name.ends_with("_grad"); }

/// The position of the forward operand whose gradient is this result of the gradient op.
static size_t operandBehind(const Operation &forward, size_t result) {
  if (forward.name == "embedding" || forward.name == "where")
    return result + 1;
  if (forward.name == "masked_fill")
    return 2 * result;
  return forward.name == "batch_norm_" && result > 0 ? result + 2 : result;
}

static std::optional<double> numberIn(const Graph &graph, Id id) {
  const std::optional<Attribute> constant = constantIn(graph, id);
  if (constant && std::holds_alternative<int64_t>(*constant))
    return static_cast<double>(std::get<int64_t>(*constant));
  if (constant && std::holds_alternative<double>(*constant))
    return std::get<double>(*constant);
  return std::nullopt;
}

static bool fillsWithZeros(const Graph &graph, const Operation &op) {
  return op.name == "full_like" && numberIn(graph, op.operand(1)) == 0;
}

static Error notTheGradient(const Graph &graph, const Operation &op, std::string_view why) {
  return badInput(graph.file, "the backward part is not the forward part's gradient: op {} ({}) {}",
                  op.number, op.name, why)
      .fix("save the program as `minimize` left it, with one loss");
}

namespace {

/// Follows the gradients from the seed, and matches each op that takes one with a forward op.
class BackwardChecker {
public:
  BackwardChecker(const Graph &graph, Backward &backward) : graph_(graph), backward_(backward) {}

  void run() {
    addTerm(graph_.ops[backward_.seed].result(0), backward_.loss);
    for (size_t index = backward_.seed + 1; index < graph_.ops.size(); ++index)
      if (visit(index))
        backward_.ops.insert(index);
    checkNothingIsDropped();
  }

private:
  bool isGradient(Id id) const { return backward_.primals.contains(id); }
  Id primalOf(Id id) const { return backward_.primals.at(id); }
  bool isReached(Id primal) const { return terms_.contains(primal); }

  void addTerm(Id gradient, Id primal) {
    if (primal == kAbsent)
      return;
    if (gradient == kAbsent) {
      omitted_.emplace(primal, current_);
      return;
    }
    backward_.primals[gradient] = primal;
    terms_[primal].insert(gradient);
    summed_[gradient] = {gradient};
  }

  /// Whether the op belongs to the backward part.
  bool visit(size_t index) {
    const Operation &op = graph_.ops[current_ = index];
    Ids gradients = presentIn(op.operands);
    std::erase_if(gradients, [&](Id id) { return !isGradient(id); });
    if (gradients.empty() && !isGradientOp(op))
      return false;
    if (addsTerms(op))
      return true;
    for (const Id gradient : gradients)
      uses_.emplace_back(gradient, index);
    const size_t forward =
        graph_.values[gradients.empty() ? zeroedResult(op) : primalOf(gradients.front())].producer;
    // What happens to a parameter's gradient is the optimizer's part.
    if (graph_.ops[forward].operands.empty() && !isGradientOp(op))
      return false;
    if (isGradientOp(op))
      matchGradientOp(op, graph_.ops[forward]);
    else
      matchMirror(op, graph_.ops[forward], gradients.front());
    if (!differentiated_.insert(forward).second && graph_.ops[forward].name != "add_n")
      throw notTheGradient(graph_, op, "passes a gradient on for the second time");
    backward_.forwardOps[index] = forward;
    return true;
  }

  /// A gradient op takes zeros for a result that the loss does not use.
  Id zeroedResult(const Operation &op) const {
    const Ids operands = presentIn(op.operands);
    for (const Id id : llvm::reverse(operands))
      if (const Operation &fill = graph_.producerOf(id);
          fillsWithZeros(graph_, fill) && fill.operand(0) != kAbsent)
        return fill.operand(0);
    throw notTheGradient(graph_, op, "takes no gradient of the loss");
  }

  bool addsTerms(const Operation &op) {
    const Ids terms = presentIn(op.operands);
    if (op.name != "add_n" || op.result(0) == kAbsent || !llvm::all_of(terms, [&](Id term) {
          return isGradient(term) && isGradient(terms.front()) &&
                 primalOf(term) == primalOf(terms.front());
        }))
      return false;
    backward_.primals[op.result(0)] = primalOf(terms.front());
    std::set<Id> &sum = summed_[op.result(0)];
    for (const Id term : terms)
      for (const Id part : summed_.at(term))
        if (!sum.insert(part).second)
          throw notTheGradient(graph_, op, "adds a term twice");
    return true;
  }

  Error mismatch(const Operation &op, const Operation &forward, std::string_view what) const {
    return notTheGradient(graph_, op,
                          fmt::format("takes the gradient of op {} ({}), but differs in its {}",
                                      forward.number, forward.name, what));
  }

  void matchAttributes(const Operation &op, const Operation &forward) const {
    for (const auto &[name, value] : op.attributes)
      if (const auto own = forward.attributes.find(name);
          own != forward.attributes.end() && own->second != value && name != "struct_name")
        throw mismatch(op, forward, fmt::format("`{}`", name));
  }

  /// The op may take the forward op's results and their gradients, and its operands in their order.
  void matchOperands(const Operation &op, const Operation &forward) const {
    const Ids operands = presentIn(forward.operands), results = presentIn(forward.results);
    auto next = operands.begin();
    for (const Id id : presentIn(op.operands)) {
      const Operation &producer = graph_.producerOf(id);
      if (llvm::is_contained(results, isGradient(id) ? primalOf(id) : id) ||
          (fillsWithZeros(graph_, producer) && llvm::is_contained(results, producer.operand(0))))
        continue;
      next = std::find(next, operands.end(), id);
      if (next == operands.end())
        throw mismatch(op, forward, "operands");
      ++next;
    }
  }

  void matchGradientOp(const Operation &op, const Operation &forward) {
    if (op.name != llvm::StringRef(forward.name).rtrim('_').str() + "_grad")
      throw mismatch(op, forward, "kind");
    matchAttributes(op, forward);
    matchOperands(op, forward);
    for (const auto [position, gradients] : llvm::enumerate(op.results)) {
      const size_t operand = operandBehind(forward, position);
      if (operand >= forward.operands.size())
        throw mismatch(op, forward, "results");
      for (const auto [place, primal] : llvm::enumerate(forward.operands[operand]))
        addTerm(place < gradients.size() ? gradients[place] : kAbsent, primal);
    }
  }

  void matchMirror(const Operation &op, const Operation &forward, Id gradient) {
    const std::pair<std::string_view, std::string_view> names(forward.name, op.name);
    if (!llvm::is_contained(kMirrorOps, names))
      throw mismatch(op, forward, "kind");
    if (op.name == "scale" && !scalesAlike(op, forward))
      throw mismatch(op, forward, "factor");
    if (op.name == "concat" || op.name == "stack") {
      matchAttributes(op, forward);
      matchOperands(op, forward);
    }
    addTerm(op.result(0),
            forward.name == "add_n" ? nextAddend(op, forward, gradient) : forward.operand(0));
  }

  bool scalesAlike(const Operation &op, const Operation &forward) const {
    const std::optional<double> factor = numberIn(graph_, op.operand(1));
    if (op.get<double>("bias") != 0)
      return false;
    if (forward.name != "scale")
      return factor == (forward.name == "sign" ? 0 : 1);
    return op.operand(1) == forward.operand(1) ||
           (factor && factor == numberIn(graph_, forward.operand(1)));
  }

  /// An add_n's gradient is copied once for each operand that wants one, in their order.
  Id nextAddend(const Operation &op, const Operation &forward, Id gradient) {
    const auto [entry, isNew] = addends_.try_emplace(gradient, presentIn(forward.operands));
    Ids &waiting = entry->second;
    if (isNew) {
      const auto copies = llvm::count_if(
          graph_.ops, [&](const Operation &each) { return each.operand(0) == gradient; });
      if (copies != std::ssize(waiting))
        std::erase_if(waiting, [&](Id id) { return graph_.values[id].variable.stopGradient; });
      if (copies != std::ssize(waiting))
        throw mismatch(op, forward, "number of terms");
      std::ranges::reverse(waiting);
    }
    if (waiting.empty())
      throw mismatch(op, forward, "number of terms");
    const Id addend = waiting.back();
    waiting.pop_back();
    return addend;
  }

  static Ids differentiableOperands(const Operation &op) {
    if (op.name.starts_with("full") || op.name.starts_with("share_data"))
      return {};
    return op.name == "expand_as" ? Ids{op.operand(0)} : presentIn(op.operands);
  }

  /// The floats that come from a trained parameter. Paddle prunes the gradients of all others, such
  /// as those of the constants with which `where` broadcasts.
  std::set<Id> learntValues() const {
    std::set<Id> learnt;
    for (const Operation &op : llvm::ArrayRef(graph_.ops).take_front(backward_.seed)) {
      const bool passesOn =
          llvm::any_of(differentiableOperands(op), [&](Id id) { return learnt.contains(id); });
      for (const Id id : presentIn(op.results))
        if (const Variable &value = graph_.values[id].variable;
            value.dtype == VarType::Float32 && !value.stopGradient &&
            (passesOn || (op.operands.empty() && value.persistable)))
          learnt.insert(id);
    }
    return learnt;
  }

  void checkNothingIsDropped() const {
    const std::set<Id> learnt = learntValues();
    const auto needsGradient = [&](Id id) { return isReached(id) && learnt.contains(id); };
    const auto passesGradients = [&](const Operation &op) {
      return llvm::any_of(presentIn(op.results), needsGradient) &&
             llvm::any_of(differentiableOperands(op), needsGradient);
    };
    for (const auto &[gradient, user] : uses_)
      if (summed_.at(gradient) != terms_.at(primalOf(gradient)))
        throw notTheGradient(graph_, graph_.ops[user], "takes only some of a gradient's terms");
    for (const auto &[primal, op] : omitted_)
      if (needsGradient(primal))
        throw notTheGradient(graph_, graph_.ops[op], "leaves out a term of a gradient");
    for (size_t index = 0; index < backward_.seed; ++index)
      if (!differentiated_.contains(index) && passesGradients(graph_.ops[index]))
        throw notTheGradient(graph_, graph_.ops[index], "has no gradient op");
  }

  const Graph &graph_;
  Backward &backward_;
  size_t current_ = 0;
  /// By forward value, all terms of its gradient; and by gradient, the terms that it is the sum of.
  std::map<Id, std::set<Id>> terms_, summed_;
  /// Each gradient with an op that takes it.
  std::vector<std::pair<Id, size_t>> uses_;
  /// Forward values, each with a gradient op that gives it no term.
  std::map<Id, size_t> omitted_;
  /// By an add_n's gradient, the operands that still wait for it, last first.
  std::map<Id, Ids> addends_;
  std::set<size_t> differentiated_;
};

} // namespace

static bool needsUnknownOp(const Graph &graph, const std::vector<Twin> &twins, Id loss) {
  std::set<size_t> needed{graph.values[loss].producer};
  for (size_t index = graph.ops.size(); index-- > 0;) {
    const Operation &op = graph.ops[index];
    if (op.hasRegions || (needed.contains(index) && !twins[index].isKnown))
      return true;
    if (needed.contains(index))
      for (const Id id : presentIn(op.operands))
        if (graph.values[id].variable.name.empty())
          needed.insert(graph.values[id].producer);
  }
  return false;
}

std::optional<Backward> findBackward(const Graph &graph, const std::vector<Twin> &twins) {
  const auto first = llvm::find_if(graph.ops, isGradientOp);
  if (first == graph.ops.end())
    return std::nullopt;
  // Only gradients and zeros are made between the seed and the first gradient op.
  const auto seed =
      std::find_if(std::reverse_iterator(first), graph.ops.rend(), [&](const Operation &op) {
        return op.name == "full_like" && !fillsWithZeros(graph, op);
      });
  if (seed == graph.ops.rend() || seed->operand(0) == kAbsent || seed->result(0) == kAbsent)
    throw notTheGradient(graph, *first, "takes no gradient of a loss");
  if (numberIn(graph, seed->operand(1)) != 1)
    throw notTheGradient(graph, *seed, "starts the loss's gradient from other than 1");

  Backward backward{.seed = static_cast<size_t>(graph.ops.rend() - seed - 1),
                    .loss = seed->operand(0)};
  backward.ops.insert(backward.seed);
  if (!needsUnknownOp(graph, twins, backward.loss)) {
    BackwardChecker(graph, backward).run();
    return backward;
  }
  const auto last = llvm::find_if(llvm::reverse(graph.ops), isGradientOp);
  for (size_t index = backward.seed; std::cmp_less(index, graph.ops.rend() - last); ++index)
    backward.ops.insert(index);
  return backward;
}

} // namespace shardc::ir::paddle::pir

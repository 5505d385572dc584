#include "ir/import/paddle/pir_program.h"

#include "ir/core/comm_context.h"
#include "ir/import/paddle/pir_backward.h"
#include "ir/support/error.h"
#include "ir/support/stable_sort.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::ir::paddle::pir {

using Names = std::vector<std::string>;

/// The name under which the op hands out its operand, or empty for any other op.
static std::string exportedName(const Operation &op) {
  if (op.operand(0) == kAbsent)
    return "";
  if (op.name == "builtin.set_parameter")
    return op.get<std::string>("parameter_name");
  if (op.name == "builtin.shadow_output")
    return op.get<std::string>("output_name");
  return op.name == "fetch" ? op.get<std::string>("name") : "";
}

static bool isUpdate(const Twin &twin) {
  return llvm::any_of(twin.results, [](const ResultRule &rule) { return rule.slot == "ParamOut"; });
}

namespace {

class Translator {
public:
  explicit Translator(const Graph &graph)
      : graph_(graph), program_{.file = graph.file, .blocks = {{}}, .isPir = true},
        names_(graph.values.size()) {
    twins_.reserve(graph.ops.size());
    for (const Operation &op : graph.ops)
      twins_.push_back(twinOf(graph, op));
    backward_ = findBackward(graph, twins_).value_or(Backward());
    findOptimizerOps();
  }

  Program run() && {
    nameValues();
    for (size_t index = 0; index < graph_.ops.size(); ++index)
      translate(index);
    addUpdates();
    return std::move(program_);
  }

private:
  /// Send contexts follow 2.x's order: by name, and first the parameters with a regulariser.
  void addUpdates() {
    std::vector<Node> &nodes = program_.blocks[0].nodes;
    std::set<std::string> regularised;
    for (const Node &node : nodes)
      if (node.type == "sum" && node.role() == role::kOptimize)
        regularised.insert(node.output("Out"));
    stableSortBy(updates_, [&](const Node &node) {
      return std::pair(!regularised.contains(node.input("Grad")), node.input("Param"));
    });
    llvm::append_range(nodes, updates_);
  }

  bool hasBackward() const { return backward_.loss != kAbsent; }

  /// After the seed, these are the ops that an update needs, and those that take a gradient.
  void findOptimizerOps() {
    const auto follows = [&](Id id) {
      const size_t producer = graph_.values[id].producer;
      return backward_.ops.contains(producer) || optimizerOps_.contains(producer);
    };
    for (size_t index = 0; index < graph_.ops.size(); ++index)
      if (!backward_.ops.contains(index) &&
          (isUpdate(twins_[index]) || llvm::any_of(presentIn(graph_.ops[index].operands), follows)))
        optimizerOps_.insert(index);
    for (size_t index = graph_.ops.size(); hasBackward() && index-- > backward_.seed;)
      if (optimizerOps_.contains(index))
        for (const Id id : presentIn(graph_.ops[index].operands))
          if (const size_t producer = graph_.values[id].producer;
              producer > backward_.seed && !backward_.ops.contains(producer) &&
              !graph_.ops[producer].operands.empty())
            optimizerOps_.insert(producer);
  }

  bool declare(Variable variable) {
    std::vector<Variable> &variables = program_.blocks[0].variables;
    if (!program_.index.try_emplace(variable.name, 0, variables.size()).second)
      return false;
    variables.push_back(std::move(variable));
    return true;
  }

  std::string declareTemporary(Variable variable, const std::string &name) {
    variable.persistable = variable.isParameter = false;
    for (variable.name = name; !declare(variable);)
      variable.name += '_';
    return variable.name;
  }

  void nameValues() {
    // PIR's types have lost `lod_level`. An input is ragged only if it reaches the pooling.
    const bool pools =
        llvm::any_of(graph_.ops, [](const Operation &op) { return op.name == "sequence_pool"; });
    for (const auto [id, value] : llvm::enumerate(graph_.values)) {
      Variable variable = value.variable;
      variable.lodLevel = pools && !variable.persistable ? 1 : 0;
      if (!variable.name.empty())
        declare(variable);
      names_[id] = variable.name;
    }
    for (const Operation &op : graph_.ops)
      if (const std::string name = exportedName(op); !name.empty()) {
        Variable variable = graph_.values[op.operand(0)].variable;
        variable.name = name;
        variable.persistable &= op.name != "fetch";
        if (declare(variable) && names_[op.operand(0)].empty())
          names_[op.operand(0)] = name;
      }
    for (const auto [id, value] : llvm::enumerate(graph_.values))
      if (const auto primal = backward_.primals.find(id); primal != backward_.primals.end())
        names_[id] = gradientName(names_[primal->second]);
      else if (names_[id].empty())
        names_[id] = declareTemporary(value.variable,
                                      fmt::format("{}.tmp_{}", graph_.producerOf(id).name, id));
  }

  static void finish(Node &node, const Operation &op, int64_t role) {
    node.attributes["op_role"] = role;
    const std::string result = node.outputs.contains("Out") ? node.output("Out") : "";
    node.label = fmt::format("op {} ({}{})", op.number, op.name,
                             result.empty() ? "" : fmt::format(" -> '{}'", result));
  }

  void add(Node node, const Operation &op, int64_t role = 0) {
    finish(node, op, role);
    program_.blocks[0].nodes.push_back(std::move(node));
  }

  static bool isConstant(const Operation &op) {
    return op.operands.empty() && (op.name == "full" || op.name == "full_int_array");
  }

  /// Most constants become attributes, so a constant gets its node only once it serves as a tensor.
  std::string tensor(Id id) {
    id = current(id);
    const size_t producer = graph_.values[id].producer;
    if (isConstant(graph_.ops[producer]) && madeConstants_.insert(producer).second)
      addTwin(producer);
    return names_[id];
  }

  Id current(Id id) const {
    const auto found = refilled_.find(id);
    return found == refilled_.end() ? id : found->second;
  }

  std::string castTensor(Id id, const Operation &user) {
    Variable variable = graph_.values[id].variable;
    if (user.result(0) == kAbsent || graph_.values[user.result(0)].variable.dtype == variable.dtype)
      return tensor(id);
    variable.dtype = graph_.values[user.result(0)].variable.dtype;
    const auto dtype = static_cast<int64_t>(variable.dtype);
    std::string name = declareTemporary(variable, names_[id] + ".cast");
    // A constant may be a float64, which no lowering takes.
    if (const std::optional<Attribute> value = constantIn(graph_, current(id)))
      add({.type = "fill_constant",
           .outputs = {{"Out", {name}}},
           .attributes = {{"shape", variable.dims}, {"value", *value}, {"dtype", dtype}}},
          user);
    else
      add({.type = "cast",
           .inputs = {{"X", {tensor(id)}}},
           .outputs = {{"Out", {name}}},
           .attributes = {{"out_dtype", dtype}}},
          user);
    casts_.emplace(id, name);
    return name;
  }

  void passOperand(const OperandRule &rule, const Ids &ids, const Operation &op, Node &node) {
    if (rule.slot.empty() || ids.empty())
      return;
    if (!rule.attribute.empty() && ids.size() == 1)
      if (const std::optional<Attribute> constant = constantIn(graph_, current(ids.front()))) {
        node.attributes[rule.attribute] = *constant;
        return;
      }
    for (const Id id : ids)
      node.inputs[rule.slot].push_back(rule.isCast ? castTensor(id, op) : tensor(id));
    if (rule.slot == rule.attribute)
      node.attributes[rule.attribute] = node.inputs[rule.slot];
  }

  void addTwin(size_t index) {
    const Operation &op = graph_.ops[index];
    const Twin &twin = twins_[index];
    Node node = twin.node;
    for (const auto [rule, ids] : llvm::zip(twin.operands, op.operands))
      passOperand(rule, presentIn({ids}), op, node);
    for (const auto [rule, ids] : llvm::zip(twin.results, op.results))
      for (const Id id : presentIn({ids})) {
        if (node.inputs.contains(rule.overwrites))
          names_[id] = node.input(rule.overwrites);
        if (!rule.slot.empty())
          node.outputs[rule.slot].push_back(names_[id]);
      }
    if (op.name == "assign_value_" && twin.isKnown)
      refill(op);

    // An unknown op that may change a variable must be refused, even if nothing needs its results.
    const bool changesState = !twin.isKnown && (op.name.ends_with('_') || op.hasRegions);
    if (changesState && node.inputs.contains("X"))
      node.outputs["Changed"] = node.inputs["X"];
    const bool optimizes = optimizerOps_.contains(index);
    // Paddle gives each parameter's own learning rate this scope. Only a rate is searched for it.
    if (optimizes && op.name == "scale")
      node.attributes["op_namescope"] = "/scale_with_param_lr/";
    if (!isUpdate(twin)) {
      add(std::move(node), op, optimizes || changesState ? role::kOptimize : 0);
      return;
    }
    node.attributes["op_role_var"] = Names{node.input("Param"), gradientName(node.input("Param"))};
    finish(node, op, role::kOptimize);
    updates_.push_back(std::move(node));
  }

  /// Paddle makes a tensor from a list by overwriting a filled one.
  void refill(const Operation &op) {
    if (op.operand(0) == kAbsent || op.result(0) == kAbsent ||
        !isConstant(graph_.producerOf(op.operand(0))))
      throw badInput(graph_.file, "op {} ({}) overwrites a tensor in place", op.number, op.name)
          .fix("call paddle.assign without `output`");
    refilled_[op.operand(0)] = op.result(0);
  }

  /// The copy leaves no doubt about which result of its op the loss is.
  void addSeed(const Operation &op) {
    const std::string loss = declareTemporary(graph_.values[backward_.loss].variable, "loss");
    add({.type = "assign",
         .inputs = {{"X", {tensor(backward_.loss)}}},
         .outputs = {{"Out", {loss}}}},
        op, role::kLoss);
    add({.type = "fill_constant",
         .outputs = {{"Out", {gradientName(loss)}}},
         .attributes = {{"value", 1.0}}},
        op, role::kBackward | role::kLoss);
    add({.type = "assign_grad", .outputs = {{"X@GRAD", {gradientName(names_[backward_.loss])}}}},
        op, role::kBackward);
  }

  /// findBackward has checked the op, so its node only needs to say which variables it reaches.
  void addGradient(const Operation &op, size_t forward) {
    Node node{.type = twins_[forward].node.type + "_grad"};
    for (const Id id : presentIn(op.results)) {
      const auto primal = backward_.primals.find(id);
      if (primal == backward_.primals.end())
        continue;
      node.outputs["X@GRAD"].push_back(names_[id]);
      for (const auto &cast : llvm::make_range(casts_.equal_range(primal->second)))
        node.outputs["X@GRAD"].push_back(gradientName(cast.second));
    }
    add(std::move(node), op, role::kBackward);
  }

  void addExport(const Operation &op, const std::string &name) {
    if (const std::string own = tensor(op.operand(0)); own != name)
      add({.type = "assign", .inputs = {{"X", {own}}}, .outputs = {{"Out", {name}}}}, op);
    if (op.name == "fetch")
      add({.type = "fetch",
           .inputs = {{"X", {name}}},
           .attributes = {{"col", op.get<int64_t>("col")}}},
          op);
    // Only an LRScheduler's rate is a parameter. A constant rate is a shadow_output.
    if (op.name == "builtin.set_parameter" && name.starts_with("learning_rate_") &&
        !program_.blocks[0].nodes.empty())
      program_.blocks[0].nodes.back().startsScheduler = true;
  }

  void translate(size_t index) {
    const Operation &op = graph_.ops[index];
    if (hasBackward() && index == backward_.seed) {
      addSeed(op);
    } else if (backward_.ops.contains(index)) {
      if (const auto forward = backward_.forwardOps.find(index);
          forward != backward_.forwardOps.end())
        addGradient(op, forward->second);
    } else if (const std::string name = exportedName(op); !name.empty()) {
      addExport(op, name);
    } else if (op.name == "data" || op.name == "feed") {
      if (!graph_.values[op.result(0)].variable.persistable)
        add({.type = "feed",
             .outputs = {{"Out", {names_[op.result(0)]}}},
             .attributes = {{"col", op.get<int64_t>("col", static_cast<int64_t>(index))}}},
            op);
    } else if (op.name != "builtin.parameter" && !isConstant(op)) {
      addTwin(index);
    }
  }

  const Graph &graph_;
  Program program_;
  std::vector<Twin> twins_;
  Backward backward_;
  std::set<size_t> optimizerOps_, madeConstants_;
  /// By value.
  Names names_;
  std::map<Id, Id> refilled_;
  /// The variables that hold a value in another dtype.
  std::multimap<Id, std::string> casts_;
  std::vector<Node> updates_;
};

} // namespace

Program toProgram(const Graph &graph) { return Translator(graph).run(); }

} // namespace shardc::ir::paddle::pir

#include "ir/import/paddle/pairs.h"

#include "ir/core/comm_context.h"
#include "ir/core/type.h"
#include "ir/support/error.h"

#include <set>

namespace shardc::ir::paddle {

static bool isStoredFloats(const Variable *variable) {
  return variable != nullptr && variable->persistable &&
         (variable->kind == VarType::LodTensor || variable->kind == VarType::SelectedRows) &&
         variable->dtype >= VarType::Float16 && variable->dtype <= VarType::Float64;
}

// An export for inference may drop the outputs that show a running statistic for what it is.
static bool holdsState(const Node &node, std::string_view slot) {
  return slot == "LearningRate" ||
         (node.type.ends_with("batch_norm") && (slot == "Mean" || slot == "Variance"));
}

std::vector<std::string> parameterNames(const Program &program) {
  std::set<std::string> read, state;
  for (const Block &block : program.blocks)
    for (const Node &node : block.nodes) {
      for (const auto &[slot, names] : node.inputs)
        if (holdsState(node, slot))
          state.insert(names.begin(), names.end());
        else if (node.isForward())
          read.insert(names.begin(), names.end());
      // 2.x lists data_norm's sums among its outputs, though only its gradient changes them.
      if ((node.isForward() && node.type != "data_norm") || node.role() == role::kSchedule)
        for (const auto &[slot, names] : node.outputs)
          state.insert(names.begin(), names.end());
    }
  std::vector<std::string> parameters;
  for (const std::string &name : read)
    if (isStoredFloats(program.find(name)) && !state.contains(name))
      parameters.push_back(name);
  return parameters;
}

static std::set<std::string> tablesWith(const Program &program, std::string_view flag) {
  std::set<std::string> tables;
  for (const Node &node : program.nodes())
    if ((node.type == "lookup_table" || node.type == "lookup_table_v2") &&
        node.get<int64_t>(flag) != 0)
      tables.insert(node.input("W"));
  return tables;
}

static std::vector<GradientPair> optimizedPairs(const Program &program) {
  std::vector<GradientPair> pairs;
  std::set<std::string> seen;
  for (const Node &node : program.nodes()) {
    const auto names = node.get<std::vector<std::string>>("op_role_var");
    const bool clips =
        node.get<std::string>("op_namescope").find("gradient_clip") != std::string::npos;
    if (node.role() == role::kOptimize && !clips && names.size() >= 2 &&
        seen.insert(names[0]).second)
      pairs.push_back({.parameter = names[0], .gradient = names[1]});
  }
  return pairs;
}

static std::vector<int64_t> shapeOf(const Program &program, const std::string &parameter) {
  const Variable *variable = program.find(parameter);
  if (variable == nullptr)
    throw badInput(program.file, "the optimizer updates '{}', which is not declared", parameter)
        .fix("save the program again");
  const Shape shape(variable->dims.begin(), variable->dims.end());
  if (shapeProblem(shape))
    throw badInput(program.file, "the parameter '{}' cannot have the shape {}", parameter,
                   toString(shape))
        .fix("give it positive sizes, and at most 2^40 elements");
  return variable->dims;
}

std::vector<GradientPair> pairsOf(const Program &program) {
  std::vector<GradientPair> pairs = optimizedPairs(program);
  if (pairs.empty())
    for (const std::string &name : parameterNames(program))
      pairs.push_back({.parameter = name, .gradient = gradientName(name)});
  const std::set<std::string> sparse = tablesWith(program, "remote_prefetch"),
                              distributed = tablesWith(program, "is_distributed");
  for (GradientPair &pair : pairs) {
    pair.shape = shapeOf(program, pair.parameter);
    pair.isSparse = sparse.contains(pair.parameter) && !pair.shape.empty();
    pair.isDistributed = pair.isSparse && distributed.contains(pair.parameter);
  }
  return pairs;
}

} // namespace shardc::ir::paddle

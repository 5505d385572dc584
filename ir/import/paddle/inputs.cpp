#include "ir/import/paddle/inputs.h"

#include "ir/core/ragged.h"
#include "ir/support/error.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SetVector.h>

namespace shardc::ir::paddle {

static bool isFeedable(const Variable &variable) {
  return variable.dtype == VarType::Float32 || variable.dtype == VarType::Int32 ||
         variable.dtype == VarType::Int64 || variable.dtype == VarType::Bool;
}

/// The feed ops' targets in their order, then other data as it is first read, then unread data.
static std::vector<const Variable *> dataVariables(const ForwardGraph &graph,
                                                   const std::vector<bool> &needed) {
  llvm::SetVector<const Variable *> variables;
  const auto consider = [&](const std::string &name, bool isNeeded) {
    const Variable *variable = graph.program.find(name);
    if (variable != nullptr && !variable->persistable && variable->kind == VarType::LodTensor &&
        (isNeeded || (isFeedable(*variable) && !variable->dims.empty() && variable->dims[0] < 0)))
      variables.insert(variable);
  };
  std::multimap<int64_t, const Node *> feeds;
  for (const Node &node : graph.nodes)
    if (suppliesData(node))
      feeds.emplace(node.get<int64_t>("col"), &node);
  for (const auto &[column, node] : feeds)
    for (const std::string &name : namesIn(node->outputs))
      consider(name, false);
  for (const auto [index, node] : llvm::enumerate(graph.nodes))
    for (const std::string &name : namesIn(node.inputs))
      if (!graph.writerOf({name, index}))
        consider(name, needed[index]);
  if (feeds.empty())
    for (const Variable &variable : graph.program.blocks.front().variables)
      if (variable.needCheckFeed && !graph.isWritten(variable.name))
        consider(variable.name, false);
  return {variables.begin(), variables.end()};
}

/// The variables whose rows reach a pooling or a recurrent layer of 1.x. Paddle takes the others'
/// rows as the examples, whatever their `lod_level`.
static std::set<std::string> pooledVariables(const ForwardGraph &graph,
                                             const std::vector<bool> &needed) {
  std::set<std::string> pooled;
  for (size_t index = graph.nodes.size(); index-- > 0;) {
    const Node &node = graph.nodes[index];
    const auto isPooled = [&](const std::string &name) { return pooled.contains(name); };
    const bool takesLists =
        node.type == "sequence_pool" || node.type == "lstm" || node.type == "gru";
    if (!needed[index] || (!takesLists && llvm::none_of(namesIn(node.outputs), isPooled)))
      continue;
    for (const auto &[slot, names] : node.inputs)
      // These have a row for each example, even beside ragged rows.
      if (slot != "CVM" && slot != "H0" && slot != "C0")
        pooled.insert(names.begin(), names.end());
  }
  return pooled;
}

static void checkVariable(const std::string &file, const Variable &variable) {
  if (!isFeedable(variable))
    throw badInput(file, "the input '{}' is not float32, int32, int64 or bool", variable.name)
        .fix("declare it with one of those types");
  if (variable.dims.empty())
    throw badInput(file, "the input '{}' has no first dimension to hold the batch", variable.name)
        .fix("give every input a shape, with one row for each example");
  if (variable.lodLevel > 1)
    throw badInput(file, "the input '{}' has lod_level {}, and shardc reads 0 and 1", variable.name,
                   variable.lodLevel)
        .fix("give each example one flat list");
}

/// The input's shape with the batch first. The job's columns fix one other open size.
static Shape shapeOf(const std::string &file, const Variable &variable,
                     const ImportOptions &options) {
  Shape shape{Dim::batch()};
  std::vector<size_t> open;
  for (const int64_t size : llvm::drop_begin(variable.dims)) {
    if (size < 0)
      open.push_back(shape.size());
    shape.emplace_back(size < 0 ? 1 : size);
  }
  if (const auto problem = shapeProblem(shape))
    throw badInput(file, "the input '{}' cannot have the shape {}: {}", variable.name,
                   toString(shape), *problem)
        .fix("correct the input's shape, and save the program again");
  if (open.empty())
    return shape;
  const auto width = options.inputWidths.find(variable.name);
  if (open.size() > 1 || width == options.inputWidths.end())
    throw badInput(file, "the input '{}' leaves the size of its axis {} open", variable.name,
                   open.back())
        .fix("use a job, whose columns in [data.inputs] fix one such size for each input, or "
             "save the program with only the batch open");
  const int64_t unit = staticProduct(shape);
  if (width->second < unit || width->second % unit != 0)
    throw badInput(file, "the input '{}' takes a multiple of {} columns, but the job gives it {}",
                   variable.name, unit, width->second)
        .fix("correct its columns in [data.inputs]");
  shape[open.front()] = width->second / unit;
  return shape;
}

std::map<std::string, int64_t> trialWidths(const Program &program) {
  const ForwardGraph graph(program);
  std::map<std::string, int64_t> widths;
  for (const Variable *variable : dataVariables(graph, std::vector<bool>(graph.nodes.size()))) {
    const auto sizes = llvm::ArrayRef(variable->dims).drop_front();
    Shape shape;
    shape.reserve(sizes.size());
    for (const int64_t size : sizes)
      shape.emplace_back(size < 0 ? kTrialSize : size);
    if (llvm::any_of(sizes, [](int64_t size) { return size < 0; }) && !shapeProblem(shape))
      widths[variable->name] = staticProduct(shape);
  }
  return widths;
}

Inputs addInputs(Module &module, Builder &builder, const ForwardGraph &graph,
                 const std::vector<bool> &needed, const ImportOptions &options) {
  const std::vector<const Variable *> variables = dataVariables(graph, needed);
  if (variables.empty())
    throw badInput(module.file, "this program has no inputs")
        .fix("give the main program here, and the startup program as `startup` under [model]");
  const std::set<std::string> pooled = pooledVariables(graph, needed);
  Inputs inputs;
  for (const Variable *variable : variables) {
    checkVariable(module.file, *variable);
    if (std::max<int64_t>(variable->dims[0], -1) != std::max<int64_t>(variables[0]->dims[0], -1))
      throw badInput(module.file,
                     "the inputs '{}' and '{}' differ in their first dimension, which must be the "
                     "batch",
                     variables[0]->name, variable->name)
          .fix("declare every input with a first size of -1");
    const bool holdsIds = variable->dtype == VarType::Int32 || variable->dtype == VarType::Int64;
    Type type{.dtype = holdsIds ? DType::I64 : DType::F32,
              .shape = shapeOf(module.file, *variable, options)};
    if (variable->lodLevel == 0 || !pooled.contains(variable->name)) {
      inputs.values[variable->name] = builder.addInput(variable->name, type);
      continue;
    }
    type.shape.erase(type.shape.begin());
    const auto [values, lengths] = addRaggedInput(module, builder, variable->name, type);
    inputs.values[variable->name] = values;
    inputs.lengths[builder.shapeOf(values).front().symbol] = lengths;
  }
  return inputs;
}

} // namespace shardc::ir::paddle

#include "ir/import/onnx/importer.h"

#include "ir/core/ragged.h"
#include "ir/core/verifier.h"
#include "ir/import/onnx/bag_loops.h"
#include "ir/import/onnx/fixed_batch.h"
#include "ir/import/onnx/inputs.h"
#include "ir/import/onnx/lossy_export.h"
#include "ir/import/onnx/lowering.h"
#include "ir/import/onnx/parameters.h"
#include "ir/import/onnx/selected_node.h"
#include "ir/import/onnx/torch_call.h"
#include "ir/support/text.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <set>

namespace shardc::ir::onnx {

constexpr const char *kExportAgain = "export the model again, and try it with onnx.checker";

static void checkSupported(const Model &model) {
  if (const Strings ops = unsupportedOps(model.graph); !ops.empty()) {
    // Not `quotedList`, which cuts a long list short.
    throw badInput(model.file, "this model has {}: {}", counted(std::ssize(ops), "unsupported op"),
                   llvm::join(ops, ", "))
        .fix("rewrite those parts with the ops that docs/reference/onnx-ops.md lists");
  }
  // Older opsets broadcast by other rules.
  constexpr int64_t kOldestOpset = 7;
  if (model.opset < kOldestOpset)
    throw badInput(model.file, "this model has opset {}, and the oldest that shardc reads is {}",
                   model.opset, kOldestOpset)
        .fix("export it with an opset_version from 13 to 21");
  if (model.graph.hasSparseInitializers)
    throw badInput(model.file, "this model has sparse initializers, which shardc does not read")
        .fix("store them as dense tensors");
  if (model.graph.outputs.empty())
    throw badInput(model.file, "this model has no outputs").fix(kExportAgain);
}

namespace {

/// Adds one graph to a module as a program, with the parameters that the module lacks.
class Importer {
public:
  Importer(const Model &model, const ImportOptions &options, Module &module,
           const std::string &phase)
      : model_(model), options_(options), inputs_(resolveInputs(model, options)),
        loader_(model.file), paddingRows_(options), module_(module),
        program_{.role = Role::Model, .phase = phase} {}

  void run() && {
    for (const auto [input, type] : llvm::zip(model_.graph.inputs, inputs_.types))
      define(input.name, addInput(input, type));
    const FoundParameters found = findParameters(model_);
    addInitializers(found);
    for (const Node &node : model_.graph.nodes)
      if (!aliasNodes_.contains(&node))
        addNode(node);
    for (const ValueInfo &output : model_.graph.outputs)
      addOutput(output.name);

    removeDeadOps(program_);
    module_.programs.push_back(std::move(program_));
    verify(module_);
    if (inputs_.fixedBatch)
      checkDivisionsByBatch(model_, module_.programs.back(), *inputs_.fixedBatch, options_);
    checkExportForTraining(model_, found, module_, options_);
  }

private:
  ValueId addInput(const ValueInfo &input, Type type) {
    types_.declare(input.name,
                   ElementTypes::Entry{.type = input.type,
                                       .holdsWideIds = isInteger(input.type) &&
                                                       options_.feedsWideIds(input.name)});
    if (input.firstList.empty()) {
      const ValueId value = builder_.addInput(input.name, type);
      if (input.type != ElementType::Bool)
        return value;
      const ValueId zero = *materialize(builder_, {.values = {Size{}}});
      return builder_.add("equal", {builder_.add("equal", {value, zero}), zero});
    }
    type.shape.erase(type.shape.begin());
    const RaggedInput own = addRaggedInput(module_, builder_, input.name, type);
    const RaggedInput first = lists_.try_emplace(input.firstList, own).first->second;
    if (first.values == own.values)
      return own.values;
    return builder_.add("align_segments", {own.values, own.lengths, first.lengths},
                        {{"count", builder_.shapeOf(first.values).front().symbol}});
  }

  void define(const std::string &name, Operand operand) {
    if (name.empty())
      throw badInput(model_.file, "an input or initializer has no name").fix(kExportAgain);
    if (!operands_.try_emplace(name, std::move(operand)).second)
      throw badInput(model_.file, "the tensor '{}' is defined twice", name).fix(kExportAgain);
  }

  void defineNamed(const std::string &name, const Operand &operand) {
    define(name, operand);
    if (const auto *value = std::get_if<ValueId>(&operand))
      builder_.rename(*value, name);
  }

  /// `name` is the tensor's own, or that of an alias.
  Literal load(const Tensor &tensor, const std::string &name) {
    Literal literal = loader_.load(tensor, fmt::format("the initializer '{}'", tensor.name));
    types_.declare(name, tensor);
    return literal;
  }

  void addInitializers(const FoundParameters &found) {
    std::set<const Tensor *> used;
    for (const FoundParameter &parameter : found.parameters) {
      if (parameter.tensor->type == ElementType::Float64 && !parameter.isBuffer)
        throw badInput(model_.file, "the parameter '{}' is float64, and shardc trains in float32",
                       parameter.name)
            .fix("convert it, with model.float() in PyTorch, and export the model again");
      const Tensor &tensor = *parameter.tensor;
      types_.declare(parameter.name, tensor);
      if (program_.phase == phase::kForward || module_.findParameter(parameter.name) == nullptr)
        module_.parameters.push_back(
            {.name = parameter.name,
             .shape = Shape(tensor.dims.begin(), tensor.dims.end()),
             .frozen = parameter.isBuffer,
             .initial = tensor.hasValues ? load(tensor, parameter.name).data : Bytes()});
      defineNamed(parameter.name, builder_.add("read", {}, {{"parameter", parameter.name}}));
      used.insert(parameter.tensor);
      aliasNodes_.insert(parameter.aliasNode);
    }
    for (const Tensor &tensor : model_.graph.initializers)
      if (!used.contains(&tensor))
        defineNamed(tensor.name, constantOperand(builder_, load(tensor, tensor.name)));
  }

  const Operand *findInput(const Node &node, const std::string &name) const {
    if (name.empty())
      return nullptr;
    if (const auto found = operands_.find(name); found != operands_.end())
      return &found->second;
    const bool comesLater = llvm::any_of(model_.graph.nodes, [&](const Node &other) {
      return llvm::is_contained(other.outputs, name);
    });
    if (comesLater)
      throw badInput(model_.file, "{} '{}' reads '{}' before the node that makes it", node.type,
                     node.name, name)
          .fix("sort the nodes topologically, as ONNX requires");
    throw badInput(model_.file, "{} '{}' reads '{}', which nothing defines", node.type, node.name,
                   name)
        .fix(kExportAgain);
  }

  Operands lower(const NodeContext &context) const {
    const Node &node = context.node;
    const Lowering &lowering = *findLowering(node.type);
    if (node.outputs.empty())
      throw context.error("lists no output");
    if (node.inputs.size() > lowering.maxInputs)
      throw context.error("has {}, but takes at most {}", counted(std::ssize(node.inputs), "input"),
                          lowering.maxInputs);
    for (const std::string &attribute : llvm::make_first_range(node.attributes))
      if (!llvm::is_contained(lowering.attributes, attribute))
        throw context.error("has the attribute '{}', which shardc does not support", attribute);
    try {
      return lowering.lower(context);
    } catch (const Error &error) {
      throw error.fix(withLikelyCauses(error.advice()));
    }
  }

  Operands lowerTyped(const NodeContext &context) {
    Operands results = lower(context);
    if (results.empty() || results.size() != context.node.outputs.size())
      throw context.error("gives {}, but lists {}", counted(std::ssize(results), "output"),
                          context.node.outputs.size());
    return types_.settle(context, std::move(results));
  }

  /// A sound model fails where the job's sizes are not those that it was exported with.
  std::string withLikelyCauses(std::string advice) const {
    if (inputs_.fixedBatch)
      advice = fmt::format("the model has a fixed batch of {}, read here as B. If that is the "
                           "cause, {}. Otherwise, {}",
                           *inputs_.fixedBatch, kDynamicBatchAdvice, advice);
    Strings sizes;
    for (const auto &[name, size] : inputs_.sizesFromJob)
      sizes.push_back(fmt::format("'{}' {}", name, size));
    if (sizes.empty())
      return advice;
    return fmt::format("[data.inputs] makes the size {}. If that is the cause, change `max_length` "
                       "or the columns: with dynamo=False, attention takes only the length that it "
                       "was exported with. Otherwise, {}",
                       llvm::join(sizes, " and "), advice);
  }

  void addNode(const Node &node) {
    std::vector<const Operand *> inputs;
    inputs.reserve(node.inputs.size());
    for (const std::string &name : node.inputs)
      inputs.push_back(findInput(node, name));
    const auto inlineGraph = [this](const Graph &graph) { return addSubgraph(graph); };
    const NodeContext context(builder_,
                              {.model = model_,
                               .loader = loader_,
                               .types = types_,
                               .paddingRows = paddingRows_,
                               .selections = selections_,
                               .operands = operands_,
                               .makers = makers_,
                               .fixedBatch = inputs_.fixedBatch,
                               .trainsABatchNorm = trainsABatchNorm_,
                               .sequences = sequences_,
                               .inlineGraph = inlineGraph},
                              node, std::move(inputs));

    builder_.origin = node.name;
    const size_t firstOp = program_.ops.size();
    const auto firstValue = static_cast<ValueId>(program_.values.size());
    const Operands results = lowerWithSelections(
        context, [this](const NodeContext &plain) { return lowerTyped(plain); });
    // Helper values give up the builder's names: "add" and "mul" are also tensors' names.
    for (const Op &op : llvm::drop_begin(program_.ops, firstOp))
      for (const ValueId value : op.results)
        builder_.rename(value, fmt::format("{}:{}", node.outputs[0], op.name()));
    for (const auto [name, result] : llvm::zip(node.outputs, results)) {
      if (name.empty())
        continue;
      makers_[name] = &node;
      // A node that changes nothing leaves its input's name alone.
      if (const auto *value = std::get_if<ValueId>(&result);
          value != nullptr && *value < firstValue)
        define(name, result);
      else
        defineNamed(name, result);
    }
  }

  /// The subgraph's names are forgotten afterwards, since another subgraph may use them too.
  Operands addSubgraph(const Graph &graph) {
    for (const Tensor &tensor : graph.initializers)
      define(tensor.name, constantOperand(builder_, load(tensor, tensor.name)));
    for (const Node &node : graph.nodes)
      addNode(node);
    Operands results;
    for (const ValueInfo &output : graph.outputs)
      results.push_back(operandFor(output.name));
    for (const Tensor &tensor : graph.initializers)
      operands_.erase(tensor.name);
    for (const Node &node : graph.nodes)
      for (const std::string &name : node.outputs) {
        operands_.erase(name);
        makers_.erase(name);
      }
    return results;
  }

  const Operand &operandFor(const std::string &output) const {
    const auto found = operands_.find(output);
    if (found == operands_.end())
      throw badInput(model_.file, "nothing defines the output '{}'", output).fix(kExportAgain);
    return found->second;
  }

  void addOutput(const std::string &name) {
    const Operand &operand = operandFor(name);
    if (std::ranges::count(program_.outputs, name, &Output::name) > 0)
      throw badInput(model_.file, "the output '{}' is listed twice", name).fix(kExportAgain);
    if (selections_.find(operand) != nullptr || selections_.holdsCount(operand))
      throw badInput(model_.file,
                     "the output '{}' comes from rows that a mask selected, and their number "
                     "depends on the data",
                     name)
          .fix(kSelectionAdvice);
    if (const auto *value = std::get_if<ValueId>(&operand)) {
      program_.outputs.push_back({.name = name, .value = *value});
      return;
    }
    builder_.origin.clear();
    const std::optional<ValueId> constant = materialize(builder_, std::get<KnownInts>(operand));
    if (!constant)
      throw badInput(model_.file,
                     "the output '{}' is a size that depends on the batch, or is empty", name)
          .fix("remove that output from the model");
    builder_.rename(*constant, name);
    program_.outputs.push_back({.name = name, .value = *constant});
  }

  const Model &model_;
  const ImportOptions &options_;
  InputTypes inputs_;
  TensorLoader loader_;
  ElementTypes types_;
  PaddingRows paddingRows_;
  bool trainsABatchNorm_ =
      model_.isCaptured() || llvm::any_of(model_.graph.nodes, isTrainingBatchNorm);
  Module &module_;
  Program program_;
  Builder builder_{module_, program_};
  llvm::StringMap<Operand> operands_;
  llvm::StringMap<const Node *> makers_;
  Selections selections_;
  std::map<std::string, Operands> sequences_;
  std::map<std::string, RaggedInput> lists_;
  std::set<const Node *> aliasNodes_;
};

} // namespace

static void addProgram(Model model, const ImportOptions &options, Module &module,
                       const std::string &phase) {
  checkSupported(model);
  model.graph = withBagNodes(model.graph);
  Importer(model, options, module, phase).run();
}

Module importModel(const Model &model, const ImportOptions &options) {
  Module module{.file = model.file, .symbols = {{.name = kBatchSymbol, .bound = 1}}};
  addProgram(model, options, module, phase::kForward);
  if (!model.isCaptured())
    return module;
  const bool hasLoss = llvm::is_contained(
      llvm::map_range(model.trainingGraphs, std::mem_fn(&Graph::attribute)), phase::kLoss);
  for (const Graph &graph : model.trainingGraphs) {
    const std::string &phase = graph.attribute;
    if ((phase != phase::kLoss && phase != phase::kTraining) ||
        module.findProgram(Role::Model, phase) != nullptr)
      throw badInput(model.file, "this model has an unexpected training graph '{}'", phase)
          .fix("capture the module again");
    Model part = model;
    part.graph = graph;
    addProgram(std::move(part), options, module, phase);
    if (hasLoss)
      for (auto [each, name] :
           llvm::zip(module.programs.back().outputs,
                     std::array{output::kObjective, output::kPrediction, output::kLabel}))
        each.name = name;
  }
  return module;
}

} // namespace shardc::ir::onnx

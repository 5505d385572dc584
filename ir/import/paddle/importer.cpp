#include "ir/import/paddle/importer.h"

#include "ir/core/dataflow.h"
#include "ir/core/verifier.h"
#include "ir/import/paddle/lowering.h"
#include "ir/import/paddle/parameters.h"
#include "ir/import/paddle/reader.h"
#include "ir/import/paddle/results.h"
#include "ir/import/paddle/saved_variables.h"
#include "ir/import/paddle/startup.h"
#include "ir/import/paddle/training.h"
#include "ir/support/files.h"
#include "ir/support/text.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

namespace shardc::ir::paddle {

constexpr const char *kSaveProgramAgain = "check that Paddle runs the program, and save it again";

namespace {

/// Lowers the nodes that the results need into one program, and extracts the model's programs from
/// that.
class Importer {
public:
  Importer(const Program &program, const ImportOptions &options)
      : options_(options), graph_(program), gradients_(program), results_(findResults(graph_)),
        needed_(graph_.neededBy(results_.all())),
        inputs_(addInputs(module_, builder_, graph_, needed_, options)) {}

  Module run() && {
    if (results_.outputs.empty())
      throw badInput(module_.file, "this program has no fetch target and no loss")
          .fix("save it with save_inference_model, or after minimize");
    addParameters(module_, graph_, needed_, gradients_);
    for (const auto &[name, value] : inputs_.values) {
      operands_[{name, kNoWriter}] = value;
      if (builder_.typeOf(value).dtype == DType::I64 && options_.feedsWideIds(name))
        wideIds_.insert(name);
    }
    for (const Parameter &parameter : module_.parameters) {
      const ValueId value = builder_.add("read", {}, {{"parameter", parameter.name}});
      builder_.rename(value, parameter.name);
      operands_[{parameter.name, kNoWriter}] = value;
    }
    const std::vector<bool> obeysStops =
        results_.loss && gradients_.isFromBackward() ? graph_.neededBy({*results_.loss}) : needed_;
    for (size_t index = 0; index < needed_.size(); ++index)
      if (needed_[index])
        addNode(index, obeysStops[index]);

    builder_.origin.clear();
    addForward();
    if (results_.loss)
      addLoss();
    return std::move(module_);
  }

private:
  static constexpr size_t kNoWriter = std::numeric_limits<size_t>::max();

  const Operand &operandOf(const VariableVersion &version, std::string_view reader) const {
    const std::optional<size_t> writer = graph_.writerOf(version);
    const auto found = operands_.find({version.name, writer.value_or(kNoWriter)});
    if (found != operands_.end())
      return found->second;
    if (writer)
      throw badInput(module_.file,
                     "{} reads '{}', a side output of {} that shardc does not compute", reader,
                     version.name, graph_.nodes[*writer].label)
          .fix("compute that value with the ops that docs/reference/paddle-ops.md lists");
    throw badInput(module_.file, "{} reads '{}', which nothing defines", reader, version.name)
        .fix(kSaveProgramAgain);
  }

  NodeContext::Arguments argumentsOf(size_t index, const Lowering &lowering) const {
    const Node &node = graph_.nodes[index];
    NodeContext::Arguments arguments;
    for (const auto &[slot, names] : node.inputs) {
      if (!llvm::is_contained(lowering.inputs, slot) && !node.attributes.contains(slot))
        throw badInput(module_.file, "{} has the input '{}', which shardc does not support",
                       node.label, slot)
            .fix("build the op without it");
      for (const std::string &name : names)
        arguments[slot].push_back(operandOf({name, index}, node.label));
    }
    return arguments;
  }

  /// One name for each operand that the lowering gives; empty where the node does not want it.
  static Strings outputNames(const Node &node, const Lowering &lowering) {
    if (const auto slot = node.outputs.find(lowering.outputs.front());
        lowering.outputs.size() == 1 && slot != node.outputs.end())
      return slot->second;
    Strings names;
    for (const std::string_view slot : lowering.outputs)
      names.push_back(node.output(slot));
    return names;
  }

  /// Whether the node's result is an int32 that may not fit. Hashes keep all their 64 bits.
  bool mayOverflow(const NodeContext &c, const Variable *declared) const {
    static const std::set<std::string_view> arithmetic{
        "cast",       "elementwise_add", "elementwise_mul", "elementwise_sub",
        "reduce_sum", "scale",           "square",          "sum"};
    return declared != nullptr && declared->dtype == VarType::Int32 &&
           arithmetic.contains(c.node.type) && !c.holdsFloats(c.all("X").front()) &&
           !readsWideIds(c.index);
  }

  bool readsWideIds(size_t index) const {
    return llvm::any_of(namesIn(graph_.nodes[index].inputs),
                        [&](const std::string &name) { return wideIds_.contains(name); });
  }

  void addNode(size_t index, bool obeysStops) {
    const Lowering &lowering = *findLowering(graph_.nodes[index].type);
    const NodeContext c(
        builder_, {.graph = graph_, .inputs = inputs_, .module = module_, .options = options_},
        index, argumentsOf(index, lowering));
    const Strings names = outputNames(c.node, lowering);
    builder_.origin = names.front();
    const auto firstValue = static_cast<ValueId>(program_.values.size());
    Operands results = lowering.lower(c);
    if (results.size() != names.size())
      throw c.error("gives {}, but lists {}", counted(std::ssize(results), "output"), names.size());

    for (auto [name, result] : llvm::zip(names, results)) {
      // Before 2.5 Paddle had no tensors of rank 0.
      const Variable *declared = graph_.program.find(name);
      if (declared != nullptr && declared->dims == Ints{1} && c.shapeOf(result).empty())
        result = c.reshape(result, {1});
      if (mayOverflow(c, declared))
        result = wrapped(c, result, 32, /*isSigned=*/true);
      if (readsWideIds(index) && !c.holdsFloats(result))
        wideIds_.insert(name);
      if (obeysStops && !gradients_.reaches(name) && c.holdsFloats(result) &&
          graph_.dependsOnState({name, index + 1}))
        result = c.fixed(result);
      operands_[{name, index}] = result;
    }
    nameValues(firstValue, names, results);
  }

  /// A node that changes nothing leaves its input's name alone.
  void nameValues(ValueId firstValue, const Strings &names, const Operands &results) {
    for (const Op &op : llvm::reverse(program_.ops)) {
      if (op.results.front() < firstValue)
        break;
      builder_.rename(op.results.front(), fmt::format("{}:{}", names.front(), op.name()));
    }
    for (const auto [name, result] : llvm::zip(names, results))
      if (const auto *value = std::get_if<ValueId>(&result);
          value != nullptr && *value >= firstValue && !name.empty())
        builder_.rename(*value, name);
  }

  ValueId valueOf(const VariableVersion &version) {
    const Operand &operand = operandOf(version, "the program");
    const auto *known = std::get_if<KnownInts>(&operand);
    if (known == nullptr)
      return std::get<ValueId>(operand);
    if (const std::optional<ValueId> constant = materialize(builder_, *known))
      return *constant;
    throw badInput(module_.file, "the output '{}' is a size that depends on the batch, or is empty",
                   version.name)
        .fix("remove that output from the model");
  }

  ir::Program &emit(const char *phase, std::vector<Output> outputs) {
    ir::Program &copy = module_.programs.emplace_back(program_);
    copy.phase = phase;
    copy.outputs = std::move(outputs);
    removeDeadOps(copy);
    return copy;
  }

  void addForward() {
    std::vector<Output> outputs;
    outputs.reserve(results_.outputs.size());
    for (const VariableVersion &version : results_.outputs)
      outputs.push_back({.name = version.name, .value = valueOf(version)});
    ir::Program &forward = emit(phase::kForward, std::move(outputs));
    // The labels, and whatever else only the loss needs, stay inputs of model.loss alone.
    if (results_.loss)
      removeDeadCode(forward);
  }

  ValueId activated(ValueId prediction, Activation activation) {
    if (activation == Activation::None)
      return prediction;
    if (activation == Activation::Softmax)
      return builder_.add("softmax", {prediction});
    return builder_.add(activation == Activation::Sigmoid ? OpName("sigmoid") : OpName("exp"),
                        {prediction});
  }

  /// Metrics take one label for each prediction, or one class for each row of them.
  bool isComparable(const Comparison &comparison) const {
    const auto byExample = [&](const VariableVersion &version) -> int64_t {
      const auto *value = std::get_if<ValueId>(&operandOf(version, "a metric"));
      const Shape shape = value == nullptr ? Shape{} : builder_.shapeOf(*value);
      const bool fits = !shape.empty() && shape[0] == Dim::batch() && product(shape);
      return fits ? staticProduct(shape) : 0;
    };
    const int64_t predictions = byExample(comparison.prediction);
    const int64_t labels = byExample(comparison.label);
    return predictions > 0 && (labels == 1 || labels == predictions);
  }

  void addLoss() {
    // Paddle starts the gradient of a loss with several elements at 1 for each.
    const ValueId loss = valueOf(*results_.loss);
    std::vector<Output> outputs{{.name = output::kObjective, .value = builder_.sumTo(loss, {})}};
    if (const auto &comparison = results_.comparison; comparison && isComparable(*comparison)) {
      outputs.push_back(
          {.name = output::kPrediction,
           .value = activated(valueOf(comparison->prediction), comparison->activation)});
      outputs.push_back({.name = output::kLabel, .value = valueOf(comparison->label)});
    }
    emit(phase::kLoss, std::move(outputs));
  }

  const ImportOptions &options_;
  ForwardGraph graph_;
  GradientReach gradients_;
  Results results_;
  std::vector<bool> needed_;
  Module module_{.file = graph_.program.file, .symbols = {{.name = kBatchSymbol, .bound = 1}}};
  ir::Program program_{.role = Role::Model};
  Builder builder_{module_, program_};
  Inputs inputs_;
  std::set<std::string> wideIds_;
  /// By a variable's name and the node that wrote it.
  std::map<std::pair<std::string, size_t>, Operand> operands_;
};

} // namespace

Strings unsupportedOps(const Program &program) {
  const Strings training = unsupportedTrainingOps(program);
  std::set<std::string> types(training.begin(), training.end());
  const ForwardGraph graph(program);
  const std::vector<bool> needed = graph.neededBy(findResults(graph).all());
  for (const auto [node, isNeeded] : llvm::zip(graph.nodes, needed))
    if (isNeeded && findLowering(node.type) == nullptr)
      types.insert(node.type);
  return {types.begin(), types.end()};
}

static void checkSupported(const Program &program) {
  if (const Strings ops = unsupportedOps(program); !ops.empty())
    throw badInput(program.file, "this program has {}: {}",
                   counted(std::ssize(ops), "unsupported op"), llvm::join(ops, ", "))
        .fix("rewrite those parts with the ops that docs/reference/paddle-ops.md lists");
  const auto isLoss = [](const Node &node) { return node.role() == role::kLoss; };
  if (const int64_t losses = llvm::count_if(program.nodes(), isLoss); losses > 1)
    throw badInput(program.file, "this program has {} losses", losses)
        .fix("add them up, and call minimize once");
}

Module importProgram(const Program &program, const ImportOptions &options) {
  checkSupported(program);
  Module module = Importer(program, options).run();

  std::optional<Program> startup;
  if (!options.startup.empty()) {
    startup = readProgram(readFile(options.startup).view(), options.startup);
    applyStartup(module, *startup);
  }
  std::map<std::string, std::vector<float>> saved;
  if (!options.savedVariables.empty())
    saved = loadSavedVariables(module, program, options.savedVariables);
  readTraining(module, program, startup ? &*startup : nullptr, saved, options);
  verify(module);
  return module;
}

} // namespace shardc::ir::paddle

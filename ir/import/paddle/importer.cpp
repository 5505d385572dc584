#include "ir/import/paddle/importer.h"

#include "ir/core/dataflow.h"
#include "ir/core/verifier.h"
#include "ir/import/common/masks.h"
#include "ir/import/paddle/counters.h"
#include "ir/import/paddle/node_importer.h"
#include "ir/import/paddle/parameters.h"
#include "ir/import/paddle/reader.h"
#include "ir/import/paddle/results.h"
#include "ir/import/paddle/saved_variables.h"
#include "ir/import/paddle/selections.h"
#include "ir/import/paddle/startup.h"
#include "ir/import/paddle/training.h"
#include "ir/support/files.h"
#include "ir/support/text.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

namespace shardc::ir::paddle {

/// Adds the node's type if that has no lowering, and those in the body of a loop.
static void addUnsupportedOps(const ForwardGraph &graph, const Node &node,
                              std::set<std::string> &types) {
  if (findLowering(node.type) == nullptr)
    types.insert(node.type);
  std::set<size_t> open;
  if (const std::optional<size_t> body = graph.bodyOf(node))
    open.insert(*body);
  while (!open.empty()) {
    const ForwardGraph body(graph.program, open.extract(open.begin()).value());
    for (const Node &inner : body.nodes)
      if (const std::optional<size_t> nested = body.bodyOf(inner))
        open.insert(*nested);
      else if (findLowering(inner.type) == nullptr)
        types.insert(inner.type);
  }
}

static std::string describe(const Error &error) {
  return error.advice().empty() ? error.cause()
                                : fmt::format("{}; fix: {}", error.cause(), error.advice());
}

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
    addState();
    for (size_t index = 0; index < needed_.size(); ++index)
      if (needed_[index])
        addNode(index);
    return finish();
  }

  /// Goes on after a node that fails, without the nodes that depend on it. Gives the module only if
  /// none has failed.
  std::optional<Module> tryAll(Strings &problems) && {
    addState();
    std::vector<bool> isLost(needed_.size());
    const auto isLostBefore = [&](const std::string &name, size_t index) {
      const std::optional<size_t> writer = graph_.writerOf({name, index});
      return writer && isLost[*writer];
    };
    for (const auto [index, node] : llvm::enumerate(graph_.nodes)) {
      if (!needed_[index])
        continue;
      std::set<std::string> unknown;
      addUnsupportedOps(graph_, node, unknown);
      isLost[index] =
          !unknown.empty() || llvm::any_of(namesRead(node), [&](const std::string &name) {
            return isLostBefore(name, index);
          });
      try {
        if (!isLost[index])
          addNode(index);
      } catch (const Error &error) {
        problems.push_back(describe(error));
        isLost[index] = true;
      }
    }
    return llvm::is_contained(isLost, true) ? std::nullopt : std::optional(finish());
  }

private:
  void addState() {
    if (results_.outputs.empty())
      throw badInput(module_.file, "this program has no fetch target and no loss")
          .fix("save it with save_inference_model, or after minimize");
    addParameters(module_, graph_, needed_, gradients_);
    for (const auto &[name, value] : inputs_.values)
      nodes_.addInput(name, value);
    for (const Parameter &parameter : module_.parameters) {
      const ValueId value = builder_.add("read", {}, {{"parameter", parameter.name}});
      builder_.rename(value, parameter.name);
      nodes_.addInput(parameter.name, value);
    }
    if (results_.loss)
      addCounterTables(module_, graph_, needed_);
    keepResultsOf(std::nullopt);
  }

  /// Paddle moves running statistics at once, and shardc when the step ends. Only a batch norm that
  /// trains cannot tell.
  void checkReadsNoMovedStatistic(const Node &node) {
    const bool isInference =
        node.get<int64_t>("is_test") != 0 && node.get<int64_t>("trainable_statistics") == 0;
    if (node.type.ends_with("batch_norm") && !isInference &&
        node.get<int64_t>("use_global_stats") == 0) {
      movedStatistics_.insert({node.input("Mean"), node.input("Variance")});
      return;
    }
    for (const std::string &name : namesRead(node))
      if (movedStatistics_.contains(name))
        throw badInput(module_.file,
                       "{} reads '{}' after a batch norm has moved it in the same step", node.label,
                       name)
            .fix("read it before that layer trains, or give this branch a layer of its own");
  }

  void addNode(size_t index) {
    checkReadsNoMovedStatistic(graph_.nodes[index]);
    nodes_.addNode(index, obeysStops_[index]);
    keepResultsOf(index);
  }

  /// A later node may overwrite a variable that is a result.
  void keepResultsOf(std::optional<size_t> writer) {
    for (const VariableVersion &version : results_.all())
      if (const Binding *binding = nodes_.find(version.name);
          binding != nullptr && graph_.writerOf(version) == writer)
        kept_[{version.name, writer}] = *binding;
  }

  Module finish() {
    builder_.origin.clear();
    addForward();
    if (results_.loss)
      addLoss();
    else if (!effects_.lossTerms.empty() && options_.startsTraining)
      warn(module_.file,
           "this program has no loss of its own, so the counters of its cvm ops stay as they are");
    return std::move(module_);
  }

  const Binding &bindingOf(const VariableVersion &version) const {
    const auto found = kept_.find({version.name, graph_.writerOf(version)});
    const Binding *binding = found == kept_.end() ? nullptr : &found->second;
    nodes_.operandOf(binding, version.name, "the program");
    return *binding;
  }

  /// A loss op's prediction may be a selection, and then has all elements, selected or not.
  ValueId predictionOf(const VariableVersion &version) {
    const Binding &binding = bindingOf(version);
    const auto isFetch = [](const Node &node) { return node.type == "fetch"; };
    if (!binding.mask || !results_.loss || llvm::any_of(graph_.nodes, isFetch))
      return valueOf(version);
    const NodeContext c(builder_, context_, *graph_.writerOf(version), {});
    const Term all(c, *binding.operand);
    return (c.node.type == "masked_select" ? all
                                           : withRowsFilled(all, {c, *binding.mask}, all.like(0)))
        .value();
  }

  ValueId valueOf(const VariableVersion &version) {
    if (bindingOf(version).mask)
      throw badInput(module_.file,
                     "the output '{}' is a masked_select, whose size depends on the data",
                     version.name)
          .fix(kEndTheSelection);
    const Operand &operand = *bindingOf(version).operand;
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
      outputs.push_back({.name = version.name, .value = predictionOf(version)});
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
      const auto *value = std::get_if<ValueId>(&*bindingOf(version).operand);
      const Shape shape =
          value == nullptr || bindingOf(version).mask ? Shape{} : builder_.shapeOf(*value);
      const bool fits = !shape.empty() && shape[0] == Dim::batch() && product(shape);
      return fits ? staticProduct(shape) : 0;
    };
    const int64_t predictions = byExample(comparison.prediction);
    const int64_t labels = byExample(comparison.label);
    return predictions > 0 && (labels == 1 || labels == predictions);
  }

  void addLoss() {
    // Paddle starts the gradient of a loss with several elements at 1 for each.
    ValueId loss = builder_.sumTo(valueOf(*results_.loss), {});
    for (const ValueId term : effects_.lossTerms)
      loss = builder_.add("add", {loss, term});
    std::vector<Output> outputs{{.name = output::kObjective, .value = loss}};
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
  std::vector<bool> obeysStops_ =
      results_.loss && gradients_.isFromBackward() ? graph_.neededBy({*results_.loss}) : needed_;
  SideEffects effects_;
  ProgramContext context_{.graph = graph_,
                          .inputs = inputs_,
                          .module = module_,
                          .options = options_,
                          .effects = effects_};
  NodeImporter nodes_{builder_, context_, gradients_};
  /// The results, by their names and the nodes that wrote them.
  std::map<std::pair<std::string, std::optional<size_t>>, Binding> kept_;
  std::set<std::string> movedStatistics_;
};

} // namespace

Strings unsupportedOps(const Program &program) {
  const Strings training = unsupportedTrainingOps(program);
  std::set<std::string> types(training.begin(), training.end());
  const ForwardGraph graph(program);
  const std::vector<bool> needed = graph.neededBy(findResults(graph).all());
  for (const auto [node, isNeeded] : llvm::zip(graph.nodes, needed))
    if (isNeeded)
      addUnsupportedOps(graph, node, types);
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

/// Adds the initial values and the optimizer.
static Module completed(Module module, const Program &program, const ImportOptions &options) {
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

Module importProgram(const Program &program, const ImportOptions &options) {
  checkSupported(program);
  return completed(Importer(program, options).run(), program, options);
}

Strings importProblems(const Program &program) {
  Strings problems;
  const ImportOptions options{.inputWidths = trialWidths(program), .startsTraining = true};
  try {
    std::optional<Module> module = Importer(program, options).tryAll(problems);
    if (module && unsupportedOps(program).empty()) {
      checkSupported(program);
      completed(std::move(*module), program, options);
    }
  } catch (const Error &error) {
    problems.push_back(describe(error));
  }
  if (!problems.empty() && !options.inputWidths.empty())
    problems.push_back(fmt::format(
        "these were found with {} as each input's open size, which a job may set otherwise",
        kTrialSize));
  return problems;
}

} // namespace shardc::ir::paddle

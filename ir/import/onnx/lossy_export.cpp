#include "ir/import/onnx/lossy_export.h"

#include "ir/support/text.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringMap.h>

namespace shardc::ir::onnx {

constexpr const char *kExportRecipe =
    "export with dynamo=True, optimize=False, or with dynamo=False, "
    "training=TrainingMode.TRAINING, do_constant_folding=False";

/// "mul" for "mul_3": exporters number the names that repeat.
static llvm::StringRef withoutNumber(llvm::StringRef name) {
  const auto [stem, number] = name.rsplit('_');
  return !number.empty() && llvm::all_of(number, llvm::isDigit) ? stem : name;
}

/// The layer that a node belongs to, which is the same for each call of that layer.
static std::string layerOf(const Node &node) {
  std::string layer;
  for (const llvm::StringRef scope : llvm::split(node.name, '/'))
    layer += withoutNumber(scope).str() + '/';
  return layer;
}

static bool isTransposeOf(const Parameter &a, const Parameter &b) {
  if (a.shape.size() != 2 || b.shape != Shape{a.shape[1], a.shape[0]})
    return false;
  const auto left = a.initial.as<float>(), right = b.initial.as<float>();
  for (int64_t index = 0; index < a.elements(); ++index)
    if (left[index] != right[index % a.width() * a.rows() + index / a.width()])
      return false;
  return true;
}

namespace {

/// Tells the folded weights that train as their originals would from those that do not.
class FoldedWeights {
public:
  FoldedWeights(const Model &model, const FoundParameters &found, const Module &module)
      : found_(found), module_(module) {
    for (const Node &node : model.graph.nodes)
      if (node.type != "Identity")
        for (const std::string &input : node.inputs)
          readers_[input].push_back(&node);
    for (const std::string &name : found.folded)
      layers_[name] = readers_[name].empty() ? name : layerOf(*readers_[name].front());
  }

  /// Whether the tensor seems to hold one parameter's own elements, in another order.
  bool isRearranged(llvm::StringRef name) const {
    if (llvm::is_contained(found_.combined, name))
      return false;
    // Dynamo names a tensor after the op that made it, unless that was a step within a layer.
    if (const llvm::StringRef op = withoutNumber(name); op != "val" && !op.starts_with("onnx::"))
      return llvm::is_contained<llvm::StringRef>({"clone", "getitem", "permute", "reshape",
                                                  "select", "slice", "split", "squeeze", "t",
                                                  "transpose", "unsqueeze", "view"},
                                                 op);
    return llvm::all_of(readers_.lookup(name), [](const Node *reader) {
      return llvm::is_contained<llvm::StringRef>(
          {"Add", "GRU", "Gemm", "LSTM", "MatMul", "PRelu", "RNN"}, reader->type);
    });
  }

  /// Whether the tensor is the copy of a matrix that the model also uses elsewhere, which folding
  /// untied.
  bool isUntied(const std::string &name) const {
    const Parameter &copy = module_.parameter(name);
    if (copy.shape.size() != 2 || copy.elements() == 1)
      return false;
    return llvm::any_of(module_.parameters, [&](const Parameter &other) {
      const auto layer = layers_.find(other.name);
      if (layer == layers_.end())
        return isTransposeOf(copy, other);
      // Layers that were cloned start equal too, and do train apart.
      return &other != &copy && layer->second == layers_.lookup(name) &&
             other.shape == copy.shape && other.initial == copy.initial;
    });
  }

private:
  const FoundParameters &found_;
  const Module &module_;
  llvm::StringMap<std::vector<const Node *>> readers_;
  llvm::StringMap<std::string> layers_; ///< The layer of each folded weight.
};

} // namespace

static void checkFoldedWeights(const Model &model, const FoundParameters &found,
                               const Module &module, const ImportOptions &options) {
  if (found.folded.empty())
    return;
  const FoldedWeights weights(model, found, module);
  Strings changed, renamed;
  for (const std::string &name : found.folded)
    if (options.job == nullptr || !llvm::is_contained(options.job->model.frozen, name))
      (weights.isRearranged(name) && !weights.isUntied(name) ? renamed : changed).push_back(name);
  if (!changed.empty())
    options.refuseToTrain(
        badInput(model.file,
                 "the exporter seems to have computed {} from the model's weights, or untied it "
                 "from them, so training would differ from PyTorch's",
                 quotedList(changed))
            .fix(fmt::format("{}. What should not be trained can go under `frozen` in [model]",
                             kExportRecipe)));
  if (!renamed.empty())
    warn(model.file,
         fmt::format("the exporter seems to have folded weights into {}. Each is trained and "
                     "saved as it stands, under that name, and perhaps transposed\nfix: {}",
                     quotedList(renamed), kExportRecipe));
}

/// A parameter that the file lacks may just be unused, but not if its layer runs.
static bool isOfALayerInUse(llvm::StringRef parameter, const Model &model,
                            const FoundParameters &found) {
  if (!parameter.contains('.'))
    return true;
  const std::string layer = parameter.rsplit('.').first.str();
  const auto isSibling = [&](const std::string &name) {
    return name.starts_with(layer + '.') && !llvm::is_contained(found.lost, name);
  };
  return llvm::is_contained(found.batchNorms, layer) || llvm::any_of(found.declared, isSibling) ||
         llvm::any_of(model.graph.nodes, [&](const Node &node) {
           const auto scopes = node.metadata.find("pkg.torch.onnx.name_scopes");
           return scopes != node.metadata.end() &&
                  llvm::StringRef(scopes->second).contains("'" + layer + "'");
         });
}

/// A matmul into which a batch norm was folded has the name of the batch norm's result, an item of
/// a tuple.
static bool hasFoldedBatchNorm(const Node &node) {
  return (node.type == "Gemm" || node.type == "Conv") &&
         withoutNumber(node.outputs.front()) == "getitem";
}

static void checkLostWeights(const Model &model, const FoundParameters &found,
                             const ImportOptions &options) {
  Strings dropped, unused;
  for (const std::string &name : found.lost)
    (found.wasOptimized && isOfALayerInUse(name, model, found) ? dropped : unused).push_back(name);
  if (!dropped.empty())
    options.refuseToTrain(badInput(model.file,
                                   "PyTorch's model has {}, which this file lacks. The exporter "
                                   "seems to have dropped or merged them, so training would differ",
                                   quotedList(dropped))
                              .fix(kExportRecipe));
  if (!unused.empty())
    remark(model.file, fmt::format("PyTorch's model has {}, which this file lacks: each is unused, "
                                   "or tied to a weight that the file has under another name",
                                   quotedList(unused)));
  const auto folded = llvm::find_if(model.graph.nodes, hasFoldedBatchNorm);
  if (found.wasOptimized && folded != model.graph.nodes.end())
    options.refuseToTrain(badInput(model.file,
                                   "the exporter folded a batch norm into {} '{}', so training "
                                   "would go without it",
                                   folded->type, folded->name)
                              .fix(kExportRecipe));
}

void checkExportForTraining(const Model &model, const FoundParameters &found, const Module &module,
                            const ImportOptions &options) {
  checkLostWeights(model, found, options);
  checkFoldedWeights(model, found, module, options);
  // The file does not show whether the model had any of these layers.
  if (found.wasOptimized)
    warn(model.file, fmt::format("the exporter optimised this model for inference, which folds "
                                 "batch norm away and drops dropout and zero biases\nfix: {}",
                                 kExportRecipe));
  if (found.wasInEvaluationMode)
    warn(model.file,
         fmt::format("this model was exported in evaluation mode, which drops any dropout\nfix: {}",
                     kExportRecipe));
  if (!found.doubtful.empty())
    remark(model.file,
           fmt::format("this export does not tell buffers from parameters. If {} is a buffer, list "
                       "it under `frozen` in [model], or it will be trained",
                       quotedList(found.doubtful, "or")));
}

} // namespace shardc::ir::onnx

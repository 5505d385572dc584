#include "ir/import/onnx/parameters.h"

#include "ir/import/onnx/captured.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/ADT/StringSet.h>

namespace shardc::ir::onnx {

namespace {

enum class Kind : uint8_t { Weight, Doubtful, Folded, Buffer, Constant };

constexpr std::string_view kSignatureKey = "pkg.torch.export.ExportedProgram.graph_signature";
constexpr std::string_view kKindKey = "pkg.torch.export.graph_signature.InputSpec.kind";
constexpr std::string_view kFoldedFromKey = "pkg.onnxscript.optimizer.folded_from";

llvm::StringRef lookUp(const Metadata &metadata, std::string_view key) {
  const auto found = metadata.find(key);
  return found == metadata.end() ? llvm::StringRef() : found->second;
}

/// The names in the lines that read "p_fc_bias: KIND target='fc.bias'".
Strings targetsIn(llvm::StringRef signature, const std::string &kind) {
  Strings names;
  while (!(signature = signature.split(" " + kind + " target='").second).empty())
    names.push_back(signature.split('\'').first.str());
  return names;
}

/// Whether the dynamo exporter made the name up.
bool isGenerated(llvm::StringRef name) {
  const llvm::StringRef stem = name.rtrim("0123456789").rtrim('_');
  return stem == "val" || stem == "const" || stem == "const_cast" ||
         stem == "scalar_tensor_default";
}

/// For a tensor that bears its name in PyTorch's state_dict, which holds buffers too.
Kind kindInStateDict(llvm::StringRef name) {
  const llvm::StringRef attribute = name.substr(name.rfind('.') + 1);
  if (attribute == "running_mean" || attribute == "running_var")
    return Kind::Buffer;
  return attribute.contains("weight") || attribute.contains("bias") ? Kind::Weight : Kind::Doubtful;
}

Kind capturedKind(llvm::StringRef mark) {
  if (mark.empty())
    return Kind::Constant;
  return mark == "frozen" ? Kind::Buffer : Kind::Weight;
}

class Classifier {
public:
  explicit Classifier(const Model &model)
      : isCaptured_(model.isCaptured()), isPyTorch_(model.producer == "pytorch"),
        declared_(targetsIn(lookUp(model.graph.metadata, kSignatureKey), "PARAMETER")) {
    for (const ValueInfo &info : model.graph.described)
      metadata_[info.name] = &info.metadata;
    const auto &initializers = model.graph.initializers;
    // Only dynamo writes IR version 10, with a description of each initializer.
    isDynamo_ = isPyTorch_ && model.irVersion >= 10 &&
                llvm::all_of(initializers,
                             [&](const Tensor &tensor) { return metadata_.contains(tensor.name); });
    isOptimized_ = llvm::any_of(initializers, [&](const Tensor &tensor) {
      return isGenerated(tensor.name) && entry(tensor.name, kKindKey).empty();
    });
  }

  bool isDynamo() const { return isDynamo_ || isCaptured_; }
  bool isOptimized() const { return isDynamo_ && isOptimized_; }
  /// The parameters of PyTorch's model, where the file lists them.
  const Strings &declared() const { return declared_; }

  Kind kindOf(llvm::StringRef name, const Tensor &tensor) const {
    if (!isFloatingPoint(tensor.type))
      return Kind::Constant;
    if (isCaptured_)
      return capturedKind(entry(name, kParameterKey));
    if (!declared_.empty())
      return kindByMetadata(name);
    if (isDynamo_)
      return kindByDynamoName(name, tensor.dims);
    if (name.starts_with("onnx::"))
      return Kind::Folded;
    return isPyTorch_ ? kindInStateDict(name) : Kind::Weight;
  }

  /// The parameters that the exporter computed this tensor from.
  Strings sourcesOf(llvm::StringRef name) const {
    const llvm::StringRef list = entry(name, kFoldedFromKey);
    Strings sources;
    for (const llvm::StringRef quoted : llvm::split(list, '\''))
      if (isDeclared_.contains(quoted))
        sources.push_back(quoted.str());
    return sources;
  }

private:
  llvm::StringRef entry(llvm::StringRef name, std::string_view key) const {
    const Metadata *metadata = metadata_.lookup(name);
    return metadata == nullptr ? "" : lookUp(*metadata, key);
  }

  Kind kindByMetadata(llvm::StringRef name) const {
    if (entry(name, kKindKey) == "PARAMETER" || isDeclared_.contains(name))
      return Kind::Weight;
    if (entry(name, kKindKey) == "BUFFER")
      return Kind::Buffer;
    return sourcesOf(name).empty() ? Kind::Constant : Kind::Folded;
  }

  Kind kindByDynamoName(llvm::StringRef name, const Ints &dims) const {
    if (name.contains("lifted_tensor"))
      return Kind::Constant;
    if (isGenerated(name))
      return dims.empty() || dims == Ints{1} ? Kind::Constant : Kind::Folded;
    const Kind kind = kindInStateDict(name);
    // The optimizer names what it folds after the last op, as in "exp" or "mul_3".
    return kind == Kind::Doubtful && isOptimized_ && !name.contains('.') ? Kind::Folded : kind;
  }

  bool isCaptured_, isPyTorch_, isDynamo_ = false, isOptimized_ = false;
  Strings declared_;
  llvm::StringSet<> isDeclared_{declared_};
  llvm::StringMap<const Metadata *> metadata_;
};

} // namespace

/// The TorchScript exporter keeps one of several equal weights, and copies it under the others'
/// names. Its own values start with a slash.
static bool mayDefineAlias(const Node &node, const Graph &graph) {
  return node.type == "Identity" && node.inputs.size() == 1 && node.outputs.size() == 1 &&
         !node.outputs[0].starts_with('/') &&
         std::ranges::count(graph.outputs, node.outputs[0], &ValueInfo::name) == 0;
}

/// In training, the TorchScript exporter gives a batch norm its running statistics as outputs.
static bool isInferenceBatchNorm(const Node &node) {
  return node.type == "BatchNormalization" && node.outputs.size() == 1;
}

FoundParameters findParameters(const Model &model) {
  const Classifier classifier(model);
  FoundParameters found{.declared = classifier.declared(),
                        .wasOptimized = classifier.isOptimized()};
  llvm::StringMap<const Tensor *> tensors;
  llvm::StringSet<> accountedFor;
  const auto add = [&](const std::string &name, const Tensor &tensor, const Node *aliasNode) {
    const Kind kind = classifier.kindOf(name, tensor);
    if (kind == Kind::Constant)
      return;
    found.parameters.push_back({.name = name,
                                .tensor = &tensor,
                                .aliasNode = aliasNode,
                                .isBuffer = kind == Kind::Buffer});
    tensors[name] = &tensor;
    accountedFor.insert(name);
    const Strings sources = classifier.sourcesOf(name);
    for (const std::string &source : sources)
      accountedFor.insert(source);
    if (sources.size() > 1)
      found.combined.push_back(name);
    if (kind == Kind::Folded)
      found.folded.push_back(name);
    if (kind == Kind::Doubtful)
      found.doubtful.push_back(name);
  };

  for (const Tensor &tensor : model.graph.initializers)
    add(tensor.name, tensor, nullptr);
  // Dynamo's Identity is a clone() or a detach(), and no weight of its own.
  if (!classifier.isDynamo())
    for (const Node &node : model.graph.nodes)
      if (mayDefineAlias(node, model.graph))
        if (const Tensor *tensor = tensors.lookup(node.inputs[0]))
          add(node.outputs[0], *tensor, &node);
  for (const std::string &name : classifier.declared())
    if (!accountedFor.contains(name))
      found.lost.push_back(name);
  const Strings buffers = targetsIn(lookUp(model.graph.metadata, kSignatureKey), "BUFFER");
  for (llvm::StringRef buffer : buffers)
    if (buffer.consume_back(".running_mean"))
      found.batchNorms.push_back(buffer.str());
  // The TorchScript exporter merges equal weights only in evaluation mode.
  found.wasInEvaluationMode =
      model.producer == "pytorch" && !classifier.isDynamo() &&
      (llvm::any_of(found.parameters, [](const FoundParameter &it) { return it.aliasNode; }) ||
       llvm::any_of(model.graph.nodes, isInferenceBatchNorm));
  return found;
}

} // namespace shardc::ir::onnx

#include "ir/import/onnx/torch_call.h"

#include <llvm/ADT/StringRef.h>

namespace shardc::ir::onnx {

/// What follows "call_function[target=torch.ops.aten.NAME.default](args = (", or empty.
static llvm::StringRef argumentsOf(const Node &node, const std::string &name) {
  const auto call = node.metadata.find("pkg.torch.onnx.fx_node");
  if (call == node.metadata.end())
    return "";
  return llvm::StringRef(call->second)
      .split("torch.ops.aten." + name + ".default](args = (")
      .second;
}

bool isDetach(const Node &node) { return !argumentsOf(node, "detach").empty(); }

std::optional<int64_t> paddingIndexOf(const Node &node) {
  llvm::StringRef third =
      argumentsOf(node, "embedding").split(')').first.split(", ").second.split(", ").second;
  int64_t index = 0;
  if (third.consumeInteger(10, index) || index < 0)
    return std::nullopt;
  return index;
}

} // namespace shardc::ir::onnx

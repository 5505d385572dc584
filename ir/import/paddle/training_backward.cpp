#include "ir/import/paddle/training_parts.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

namespace shardc::ir::paddle {

/// Forward ops whose gradient op is not named after them, each with that op's type.
static constexpr std::array<std::pair<std::string_view, std::string_view>, 10> kMirrors{{
    {"assign", "assign"},
    {"cast", "cast"},
    {"increment", "assign"},
    {"read_from_array", "write_to_array"},
    {"scale", "scale"},
    {"sign", "scale"},
    {"split", "concat"},
    {"sum", "scale"},
    {"unbind", "stack"},
    {"write_to_array", "read_from_array"},
}};

/// The variable of which this is the gradient or a term of it; empty for any other name.
static std::string primalOf(llvm::StringRef name) {
  return name.contains("@GRAD") ? name.split("@GRAD").first.str() : "";
}

static bool givesZeros(const Node &node) {
  return node.type.starts_with("fill_zeros_like") ||
         (node.type == "fill_any_like" && numberOf(node, "value") == 0);
}

static bool addsTerms(const Node &node) {
  const std::string primal = primalOf(node.output("Out"));
  return (node.type == "sum" || node.type == "assign") && !primal.empty() &&
         llvm::all_of(namesIn(node.inputs),
                      [&](const std::string &term) { return primalOf(term) == primal; });
}

static bool mirrors(const Node &backward, const Node &forward) {
  const std::pair<std::string_view, std::string_view> types(forward.type, backward.type);
  if (!llvm::is_contained(kMirrors, types) ||
      !llvm::is_contained(namesIn(forward.inputs),
                          primalOf(backward.output(backward.type == "stack" ? "Y" : "Out"))))
    return false;
  if (forward.inputs.contains("ScaleTensor"))
    return backward.input("ScaleTensor") == forward.input("ScaleTensor");
  return backward.type != "scale" ||
         factorOf(&backward) == numberOf(forward, "scale", forward.type == "sign" ? 0 : 1);
}

void explainBackward(TrainingGraph &graph) {
  std::set<std::string> gradientTypes;
  std::multimap<std::string, const Node *> forwardWriters;
  bool isSeeded = false;
  for (const Node &node : graph.program().nodes()) {
    if (node.isForward()) {
      gradientTypes.insert(node.type == "cross_entropy2" ? "cross_entropy_grad2"
                                                         : node.type + "_grad");
      for (const std::string &name : namesIn(node.outputs))
        forwardWriters.emplace(name, &node);
    } else if (node.role() == (role::kBackward | role::kLoss)) {
      if (std::exchange(isSeeded, true))
        throw graph.refusal(node, "starts the gradient of a second loss");
      if (constantOf(&node) != 1)
        throw graph.refusal(node, "starts the loss's gradient from other than 1");
      graph.explain(node);
    } else if (node.role() == role::kBackward) {
      const auto writers = llvm::make_range(forwardWriters.equal_range(primalOf(node.input("X"))));
      if (gradientTypes.contains(node.type) || givesZeros(node) || addsTerms(node) ||
          llvm::any_of(writers, [&](const auto &writer) { return mirrors(node, *writer.second); }))
        graph.explain(node);
    }
  }
}

bool mayBeBackward(std::string_view type) {
  return type.ends_with("_grad") || type.ends_with("_grad2") || type.starts_with("fill_") ||
         type == "sum" || llvm::is_contained(llvm::make_second_range(kMirrors), type);
}

} // namespace shardc::ir::paddle

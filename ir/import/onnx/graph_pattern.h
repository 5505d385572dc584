#pragma once

#include "ir/import/onnx/graph.h"

#include <llvm/ADT/StringMap.h>
#include <llvm/ADT/StringRef.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace shardc::ir::onnx {

/// Named patterns, each with its alternatives in the order that they are tried.
using Grammar = std::map<llvm::StringRef, std::vector<llvm::StringRef>>;

/// Matches how a tensor of a graph is computed, through its subgraphs, against a pattern:
///
///   Add(a,b)    a node of this type whose inputs match; any `axis` or `axes` must be the first
///   name        a pattern of the grammar        3   this constant        _   anything
///   $name       a tensor of the main graph, the same one wherever the name occurs
///   #name       a constant, likewise            Type#name(a)   a type that starts so
///   If(condition,then,else)   Scan(each)   Iteration   Carried(first,next)
///   Final(first,next,condition)   Self, which within `next` is the carried value itself
///
/// It looks through casts, reshapes and constant conditions.
class GraphMatcher {
public:
  struct Captures {
    std::map<std::string, std::string, std::less<>> tensors, types;
    std::map<std::string, double, std::less<>> numbers;
  };

  GraphMatcher(const Graph &graph, const Grammar &grammar);

  std::optional<Captures> match(llvm::StringRef pattern, const std::string &tensor) const;
  /// The tensor of the main graph that this one is but for casts and reshapes.
  std::string originOf(const std::string &tensor) const;

private:
  /// A name within a graph.
  struct TensorRef {
    const Graph *graph = nullptr;
    std::string name;

    bool operator==(const TensorRef &) const = default;
  };
  struct Scope {
    const Graph *outer = nullptr;
    const Node *owner = nullptr;
    /// Null for an input or an initializer.
    llvm::StringMap<const Node *> makers;
    llvm::StringMap<const Tensor *> initializers;
  };
  /// How a tensor is made, as patterns spell it.
  struct Step {
    std::string type;
    std::vector<TensorRef> arguments;
    std::optional<TensorRef> carried;
  };

  void addScope(const Graph &graph, const Graph *outer, const Node *owner);
  /// The name in the innermost graph that defines it.
  TensorRef locate(const Graph *graph, const std::string &name) const;
  const Node *makerOf(const TensorRef &ref) const;
  std::optional<TensorRef> unwrapped(const TensorRef &ref) const;
  std::optional<TensorRef> chosenBranch(const TensorRef &ref) const;
  TensorRef resolved(TensorRef ref, bool stopsInMainGraph = false) const;
  std::optional<double> numberAt(TensorRef ref) const;
  Step stepOf(const TensorRef &ref) const;
  Step loopStep(const Node &loop, const Graph *outer, size_t carried, bool isFinal) const;
  bool matchStep(llvm::StringRef pattern, const TensorRef &ref, const TensorRef &self,
                 Captures &captures, int depth) const;
  bool matchAt(llvm::StringRef pattern, const TensorRef &ref, const TensorRef &self,
               Captures &captures, int depth) const;

  const Graph &graph_;
  const Grammar &grammar_;
  std::map<const Graph *, Scope> scopes_;
};

} // namespace shardc::ir::onnx

#include "ir/import/onnx/graph_pattern.h"

#include <llvm/ADT/STLExtras.h>

#include <cstring>
#include <utility>

namespace shardc::ir::onnx {

/// Ends the search in a damaged graph whose nodes form a cycle.
static constexpr int kDeepestMatch = 48;

GraphMatcher::GraphMatcher(const Graph &graph, const Grammar &grammar)
    : graph_(graph), grammar_(grammar) {
  addScope(graph, nullptr, nullptr);
}

void GraphMatcher::addScope(const Graph &graph, const Graph *outer, const Node *owner) {
  Scope &scope = scopes_[&graph] = {.outer = outer, .owner = owner};
  for (const ValueInfo &input : graph.inputs)
    scope.makers[input.name] = nullptr;
  for (const Tensor &tensor : graph.initializers) {
    scope.makers[tensor.name] = nullptr;
    scope.initializers.try_emplace(tensor.name, &tensor);
  }
  for (const Node &node : graph.nodes) {
    for (const std::string &output : node.outputs)
      scope.makers[output] = &node;
    for (const Graph &subgraph : node.subgraphs)
      addScope(subgraph, &graph, &node);
  }
}

GraphMatcher::TensorRef GraphMatcher::locate(const Graph *graph, const std::string &name) const {
  while (graph != &graph_ && !scopes_.at(graph).makers.contains(name))
    graph = scopes_.at(graph).outer;
  return {.graph = graph, .name = name};
}

const Node *GraphMatcher::makerOf(const TensorRef &ref) const {
  return scopes_.at(ref.graph).makers.lookup(ref.name);
}

static size_t positionOf(const Node &node, const std::string &output) {
  return llvm::find(node.outputs, output) - node.outputs.begin();
}

std::optional<GraphMatcher::TensorRef> GraphMatcher::unwrapped(const TensorRef &ref) const {
  const Node *node = makerOf(ref);
  if (node == nullptr || node->inputs.empty())
    return std::nullopt;
  const bool onlyWraps =
      llvm::is_contained<std::string_view>(
          {"Identity", "Cast", "CastLike", "Reshape", "Squeeze", "Unsqueeze"}, node->type) ||
      (node->type == "Concat" && node->inputs.size() == 1);
  return onlyWraps ? std::optional(locate(ref.graph, node->inputs.front())) : std::nullopt;
}

template <typename T> static std::optional<double> onlyElementOf(const Bytes &data) {
  T element{};
  if (data.size() != sizeof element)
    return std::nullopt;
  std::memcpy(&element, data.view().data(), data.view().size());
  return static_cast<double>(element);
}

static std::optional<double> numberIn(const Tensor &tensor) {
  switch (tensor.type) {
  case ElementType::Float32:
    return onlyElementOf<float>(tensor.data);
  case ElementType::Float64:
    return onlyElementOf<double>(tensor.data);
  case ElementType::Int32:
    return onlyElementOf<int32_t>(tensor.data);
  case ElementType::Int64:
    return onlyElementOf<int64_t>(tensor.data);
  case ElementType::Bool:
    return onlyElementOf<uint8_t>(tensor.data);
  default:
    return std::nullopt;
  }
}

std::optional<double> GraphMatcher::numberAt(TensorRef ref) const {
  for (int depth = 0; depth < kDeepestMatch && unwrapped(ref); ++depth)
    ref = *unwrapped(ref);
  if (const Node *node = makerOf(ref)) {
    const std::optional<Tensor> tensor = constantOf(*node);
    return tensor ? numberIn(*tensor) : std::nullopt;
  }
  const Tensor *tensor = scopes_.at(ref.graph).initializers.lookup(ref.name);
  return tensor == nullptr ? std::nullopt : numberIn(*tensor);
}

std::optional<GraphMatcher::TensorRef> GraphMatcher::chosenBranch(const TensorRef &ref) const {
  const Node *node = makerOf(ref);
  if (node == nullptr || node->type != "If")
    return std::nullopt;
  const Step choice = stepOf(ref);
  if (choice.type.empty())
    return std::nullopt;
  std::optional<double> condition = numberAt(choice.arguments[0]);
  if (const Node *test = makerOf(choice.arguments[0]);
      test != nullptr && test->type == "Equal" && test->inputs.size() == 2) {
    const std::optional<double> a = numberAt(locate(choice.arguments[0].graph, test->inputs[0]));
    const std::optional<double> b = numberAt(locate(choice.arguments[0].graph, test->inputs[1]));
    if (a && b)
      condition = a == b ? 1 : 0;
  }
  return condition ? std::optional(choice.arguments[*condition != 0 ? 1 : 2]) : std::nullopt;
}

GraphMatcher::TensorRef GraphMatcher::resolved(TensorRef ref, bool stopsInMainGraph) const {
  for (int depth = 0; depth < kDeepestMatch && (!stopsInMainGraph || ref.graph != &graph_);
       ++depth) {
    const std::optional<TensorRef> next = unwrapped(ref) ? unwrapped(ref) : chosenBranch(ref);
    if (!next)
      break;
    ref = *next;
  }
  return ref;
}

// A Loop takes a count, a condition and its carried values. Its body takes the iteration, the
// condition and those values, and gives the condition, their next values and what is scanned.
GraphMatcher::Step GraphMatcher::loopStep(const Node &loop, const Graph *outer, size_t carried,
                                          bool isFinal) const {
  const Graph *body = loop.findSubgraph("body");
  if (body == nullptr || body->inputs.size() != loop.inputs.size() ||
      carried + 1 >= body->outputs.size())
    return {};
  const TensorRef next = locate(body, body->outputs[carried + 1].name);
  if (carried + 2 >= loop.inputs.size())
    return {.type = "Scan", .arguments = {next}};
  Step step{.type = isFinal ? "Final" : "Carried",
            .arguments = {locate(outer, loop.inputs[carried + 2]), next},
            .carried = TensorRef{.graph = body, .name = body->inputs[carried + 2].name}};
  if (isFinal)
    step.arguments.push_back(locate(body, body->outputs.front().name));
  return step;
}

static bool worksOnFirstAxis(const Node &node) {
  const auto *axis = node.findAttribute<int64_t>("axis");
  const auto *axes = node.findAttribute<Ints>("axes");
  if (node.type.starts_with("Reduce") && axes == nullptr && node.inputs.size() < 2)
    return false;
  return (axis == nullptr || *axis == 0) && (axes == nullptr || *axes == Ints{0});
}

GraphMatcher::Step GraphMatcher::stepOf(const TensorRef &ref) const {
  const Scope &scope = scopes_.at(ref.graph);
  const Node *node = makerOf(ref);
  if (node == nullptr) {
    const std::vector<ValueInfo> &inputs = ref.graph->inputs;
    const auto input = std::ranges::find(inputs, ref.name, &ValueInfo::name);
    if (scope.owner == nullptr || scope.owner->type != "Loop" || input == inputs.end())
      return {};
    if (input - inputs.begin() < 2)
      return {.type = input == inputs.begin() ? "Iteration" : ""};
    return loopStep(*scope.owner, scope.outer, input - inputs.begin() - 2, /*isFinal=*/false);
  }
  const size_t output = positionOf(*node, ref.name);
  if (node->type == "Loop")
    return loopStep(*node, ref.graph, output, /*isFinal=*/true);

  Step step{.type = worksOnFirstAxis(*node) ? node->type : ""};
  for (const std::string &input : node->inputs)
    step.arguments.push_back(locate(ref.graph, input));
  if (node->type == "If")
    for (const char *role : {"then_branch", "else_branch"}) {
      const Graph *branch = node->findSubgraph(role);
      if (branch == nullptr || output >= branch->outputs.size() || node->inputs.size() != 1)
        return {};
      step.arguments.push_back(locate(branch, branch->outputs[output].name));
    }
  // A step of 1 and the first axis go without saying.
  const auto dropLast = [&](size_t count, double number) {
    if (step.arguments.size() == count && numberAt(step.arguments.back()) == number)
      step.arguments.pop_back();
  };
  if (node->type == "Slice") {
    dropLast(5, 1);
    dropLast(4, 0);
  } else if (node->type.starts_with("Reduce")) {
    dropLast(2, 0);
  }
  return step;
}

/// Splits "a,B(c,d))" at its top-level commas.
static std::vector<llvm::StringRef> argumentsIn(llvm::StringRef list) {
  std::vector<llvm::StringRef> arguments;
  size_t start = 0;
  int nesting = 0;
  for (const auto [index, letter] : llvm::enumerate(list)) {
    if (nesting == 0 && (letter == ',' || letter == ')'))
      arguments.push_back(list.slice(std::exchange(start, index + 1), index));
    else
      nesting += int{letter == '('} - int{letter == ')'};
  }
  return arguments;
}

bool GraphMatcher::matchStep(llvm::StringRef pattern, const TensorRef &ref, const TensorRef &self,
                             Captures &captures, int depth) const {
  const auto [head, list] = pattern.split('(');
  const auto [type, name] = head.split('#');
  const Step step = stepOf(resolved(ref));
  const std::vector<llvm::StringRef> arguments = argumentsIn(list);
  if (arguments.size() != step.arguments.size() ||
      (name.empty() ? type != step.type : !step.type.starts_with(std::string_view(type))))
    return false;
  if (!name.empty())
    captures.types[name.str()] = step.type;
  for (const auto [argument, input] : llvm::zip(arguments, step.arguments))
    if (!matchAt(argument, input, step.carried.value_or(self), captures, depth + 1))
      return false;
  return true;
}

bool GraphMatcher::matchAt(llvm::StringRef pattern, const TensorRef &ref, const TensorRef &self,
                           Captures &captures, int depth) const {
  if (pattern == "_" || depth > kDeepestMatch)
    return depth <= kDeepestMatch;
  if (pattern == "Self")
    return resolved(ref) == self;
  if (int64_t number = 0; !pattern.getAsInteger(10, number))
    return numberAt(resolved(ref)) == static_cast<double>(number);
  if (pattern.consume_front("#")) {
    const std::optional<double> number = numberAt(resolved(ref));
    return number && captures.numbers.try_emplace(pattern.str(), *number).first->second == *number;
  }
  if (pattern.consume_front("$")) {
    const TensorRef outside = resolved(ref, /*stopsInMainGraph=*/true);
    return outside.graph == &graph_ &&
           originOf(captures.tensors.try_emplace(pattern.str(), outside.name).first->second) ==
               originOf(outside.name);
  }
  const auto rule = grammar_.find(pattern);
  if (rule == grammar_.end())
    return matchStep(pattern, ref, self, captures, depth);
  for (const llvm::StringRef alternative : rule->second)
    if (Captures tried = captures; matchAt(alternative, ref, self, tried, depth + 1)) {
      captures = std::move(tried);
      return true;
    }
  return false;
}

std::optional<GraphMatcher::Captures> GraphMatcher::match(llvm::StringRef pattern,
                                                          const std::string &tensor) const {
  Captures captures;
  if (!matchAt(pattern, locate(&graph_, tensor), {}, captures, 0))
    return std::nullopt;
  return captures;
}

std::string GraphMatcher::originOf(const std::string &tensor) const {
  const TensorRef origin = resolved({.graph = &graph_, .name = tensor});
  return origin.graph == &graph_ ? origin.name : tensor;
}

} // namespace shardc::ir::onnx

#include "ir/import/onnx/bag_loops.h"

#include "ir/import/onnx/graph_pattern.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringSet.h>

#include <algorithm>
#include <cmath>

namespace shardc::ir::onnx {

/// In each rule, the TorchScript exporter's forms come before dynamo's.
static const Grammar &bagGrammar() {
  static const Grammar grammar{
      {"bags",
       {"Scan(pooled)", "ConcatFromSequence(Final(SequenceEmpty,SequenceInsert(Self,bag),_))"}},
      {"bag",
       {"If(Equal(start,end),_,pooled)",
        "If(Equal(Size(unpadded),0),_,Reduce#reduce(Gather(rows,unpadded)))"}},
      // Dynamo spells the last bag out on its own.
      {"pooled", {"Reduce#reduce(part)", "If(Equal(i,_),_,pooled)"}},
      {"part",
       {"Gather($table,Slice($ids,start,end))",
        "Mul(Gather($table,Slice($ids,start,end)),Slice($weights,start,end))",
        "Slice(rows,start,end)", "If(Equal(i,_),_,part)"}},
      {"rows",
       {"Mul(Gather($table,$ids),Expand(1,_))", "Mul(Gather($table,$ids),$weights)",
        "Gather($table,$ids)"}},
      {"unpadded", {"Final(_,If(Not(Equal(id,padding)),Concat(Self,j),Self),Less(Add(j,1),end))"}},
      // Later releases count negative ids from the end.
      {"id", {"Gather($ids,j)", "If(Less(id,0),_,id)"}},
      {"padding", {"#padding", "If(Less(#padding,0),_,#padding)"}},
      {"i", {"Iteration", "Carried(0,Add(Self,1))"}},
      {"j", {"Carried(start,Add(Self,1))"}},
      {"start", {"Gather(bounds,i)", "Slice(bounds,i,Add(i,1))"}},
      {"end",
       {"Gather(Slice(bounds,1,_),i)", "Gather(bounds,Add(i,1))",
        "Slice(bounds,Add(i,1),Add(i,2))"}},
      // With `include_last_offset`, the offsets end with the total already.
      {"bounds",
       {"Concat(offsets,_)", "Slice(bounds,0,_)", "ScatterElements(offsets,-1,_)", "offsets"}},
      {"offsets", {"Range(0,$limit,$stride)", "$offsets"}},
  };
  return grammar;
}

static void addNamesReadBy(const Node &node, llvm::StringSet<> &names) {
  names.insert(node.inputs.begin(), node.inputs.end());
  for (const Graph &subgraph : node.subgraphs) {
    for (const Node &inner : subgraph.nodes)
      addNamesReadBy(inner, names);
    for (const ValueInfo &output : subgraph.outputs)
      names.insert(output.name);
  }
}

namespace {

/// Where each tensor of a graph comes from. Nodes may be replaced by others with the same outputs.
class TensorOrigins {
public:
  explicit TensorOrigins(Graph &graph) {
    for (ValueInfo &input : graph.inputs)
      inputs_[input.name] = &input;
    for (const Node &node : graph.nodes)
      for (const std::string &output : node.outputs)
        makers_[output] = &node;
    makers_.erase("");
  }

  bool isInput(const std::string &name) const { return inputs_.contains(name); }

  /// Adds all that these tensors are computed from.
  void addSources(llvm::StringSet<> &names) const {
    std::vector<llvm::StringRef> waiting(names.keys().begin(), names.keys().end());
    while (!waiting.empty()) {
      llvm::StringSet<> read;
      if (const Node *maker = makers_.lookup(waiting.back()))
        addNamesReadBy(*maker, read);
      waiting.pop_back();
      for (const llvm::StringRef name : read.keys())
        if (const auto [entry, isNew] = names.insert(name); isNew)
          waiting.push_back(entry->getKey());
    }
    names.erase("");
  }

  /// The inputs that these tensors are computed from, in the graph's order.
  std::vector<ValueInfo *> inputsBehind(llvm::StringSet<> names) const {
    addSources(names);
    std::vector<ValueInfo *> inputs;
    for (const llvm::StringRef name : names.keys())
      if (ValueInfo *input = inputs_.lookup(name))
        inputs.push_back(input);
    std::ranges::sort(inputs);
    return inputs;
  }

private:
  llvm::StringMap<ValueInfo *> inputs_;
  llvm::StringMap<const Node *> makers_;
};

} // namespace

/// Marks the inputs that a bag's ids and weights come from as lists of equal lengths.
static void markLists(const TensorOrigins &origins, const Node &node) {
  std::string first;
  for (ValueInfo *input :
       origins.inputsBehind({node.inputs[bag::Ids], node.inputs[bag::Weights]})) {
    if (first.empty())
      first = input->firstList.empty() ? input->name : input->firstList;
    if (input->firstList.empty())
      input->firstList = first;
  }
}

static Node bagNode(const Node &last, GraphMatcher::Captures found) {
  Node node{.name = last.name, .type = kBagType, .outputs = last.outputs};
  for (const char *input : {"table", "ids", "weights", "offsets", "limit", "stride"})
    node.inputs.push_back(found.tensors[input]);
  node.attributes["reduce"] = found.types["reduce"];
  if (found.numbers.contains("padding") && std::abs(found.numbers["padding"]) < 0x1p63)
    node.attributes["padding"] = static_cast<int64_t>(found.numbers["padding"]);
  return node;
}

Graph withBagNodes(const Graph &graph) {
  Graph result = graph;
  const GraphMatcher matcher(graph, bagGrammar());
  const TensorOrigins origins(result);
  llvm::StringSet<> offsetInputs;
  bool hasBags = false;
  for (Node &node : result.nodes) {
    if ((node.type != "Loop" && node.type != "ConcatFromSequence") || node.outputs.size() != 1)
      continue;
    const auto found = matcher.match("bags", node.outputs.front());
    if (!found)
      continue;
    hasBags = true;
    node = bagNode(node, *found);
    const std::string offsets = matcher.originOf(node.inputs[bag::Offsets]);
    if (origins.isInput(offsets)) {
      offsetInputs.insert(offsets);
      node.inputs.resize(bag::Offsets);
      markLists(origins, node);
    }
  }
  if (!hasBags)
    return result;

  llvm::StringSet<> needed;
  for (const ValueInfo &output : graph.outputs)
    needed.insert(output.name);
  origins.addSources(needed);
  const auto isNeeded = [&](const std::string &name) { return needed.contains(name); };
  std::erase_if(result.nodes,
                [&](const Node &node) { return llvm::none_of(node.outputs, isNeeded); });
  std::erase_if(result.inputs, [&](const ValueInfo &input) {
    return offsetInputs.contains(input.name) && !isNeeded(input.name);
  });
  return result;
}

} // namespace shardc::ir::onnx

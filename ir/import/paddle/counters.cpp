#include "ir/import/paddle/counters.h"

#include "ir/ops/optimizer.h"

namespace shardc::ir::paddle {

/// The table that the node's `X` was looked up in, perhaps before pooling; empty if there is none.
static std::string tableBehind(const ForwardGraph &graph, size_t index) {
  while (const std::optional<size_t> writer = graph.writerOf(graph.inputOf(index, "X"))) {
    index = *writer;
    if (graph.nodes[index].type.starts_with("lookup_table"))
      return graph.nodes[index].input("W");
  }
  return "";
}

void addCounterTables(Module &module, const ForwardGraph &graph, const std::vector<bool> &needed) {
  for (size_t index = 0; index < needed.size(); ++index) {
    if (!needed[index] || graph.nodes[index].type != "cvm")
      continue;
    const Parameter *table = module.findParameter(tableBehind(graph, index));
    if (table == nullptr || table->frozen || table->shape.size() != 2 ||
        module.findParameter(countersNameOf(table->name)) != nullptr)
      continue;
    module.parameters.push_back({.name = countersNameOf(table->name),
                                 .shape = {table->shape.front(), kCounters},
                                 .initializer = {.kind = "constant", .settings = {{"value", 0}}},
                                 .update = {.kind = std::string(kAccumulate)}});
  }
}

} // namespace shardc::ir::paddle

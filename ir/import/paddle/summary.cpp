#include "ir/import/paddle/summary.h"

#include "ir/import/paddle/importer.h"
#include "ir/import/paddle/pairs.h"
#include "ir/import/paddle/reader.h"

#include <llvm/ADT/STLExtras.h>

#include <set>

namespace shardc::ir::paddle {

static std::vector<TensorSummary> summarize(const Program &program, const Strings &names) {
  std::vector<TensorSummary> summaries;
  for (const std::string &name : names)
    if (const Variable *variable = program.find(name))
      summaries.push_back({.name = name,
                           .dtype = dtypeName(variable->dtype),
                           .shape = {variable->dims.begin(), variable->dims.end()}});
  return summaries;
}

/// What an export's `feed` ops write or its `fetch` ops read, in the order of their columns.
static Strings exported(const Program &program, std::string_view type) {
  std::multimap<int64_t, std::string> byColumn;
  for (const Node &node : program.nodes())
    if (node.type == type)
      byColumn.emplace(node.get<int64_t>("col"),
                       type == "feed" ? node.output("Out") : node.input("X"));
  const auto names = llvm::make_second_range(byColumn);
  return {names.begin(), names.end()};
}

/// What forward ops read before anything has written it, or take from a reader.
static Strings unwritten(const Program &program) {
  Strings inputs;
  std::set<std::string> seen;
  const auto add = [&](const Node::Arguments &arguments, bool areInputs) {
    for (const auto &[slot, names] : arguments)
      for (const std::string &name : names) {
        const Variable *variable = program.find(name);
        if (seen.insert(name).second && areInputs && variable != nullptr &&
            !variable->persistable && variable->kind == VarType::LodTensor)
          inputs.push_back(name);
      }
  };
  for (const Node &node : program.nodes()) {
    add(node.inputs, node.isForward());
    add(node.outputs, node.type == "read");
  }
  return inputs;
}

static Strings losses(const Program &program) {
  Strings names;
  for (const Node &node : program.nodes())
    if (node.role() == role::kLoss && !node.outputs.empty())
      names.push_back(node.outputs.contains("Out") ? node.output("Out")
                                                   : node.outputs.begin()->second.front());
  return names;
}

ModelSummary summarize(const Program &program) {
  const Strings fed = exported(program, "feed"), fetched = exported(program, "fetch");
  ModelSummary summary{.inputs = summarize(program, fed.empty() ? unwritten(program) : fed),
                       .outputs = summarize(program, fetched.empty() ? losses(program) : fetched),
                       .parameters = summarize(program, parameterNames(program)),
                       .unsupported = unsupportedOps(program),
                       .problems = importProblems(program)};
  for (const Block &block : program.blocks)
    for (const Node &node : block.nodes)
      ++summary.ops[node.type];
  return summary;
}

} // namespace shardc::ir::paddle

#include "passes/place/layout.h"

#include "ir/support/enum_names.h"
#include "passes/needs.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::passes {

using namespace ir;

GradientPair pairOf(const Parameter &parameter) {
  GradientPair pair{.parameter = parameter.name,
                    .gradient = gradientName(parameter.name),
                    .isSparse = parameter.isTable,
                    .isDistributed = parameter.isTable && parameter.isHashed};
  for (const Dim &dim : parameter.shape)
    pair.shape.push_back(dim.factor);
  return pair;
}

Strings parametersOf(const BuiltContext &context) {
  Strings parameters;
  for (const std::string &gradient : context.originVarnames)
    parameters.push_back(gradient.substr(0, gradient.size() - gradientName("").size()));
  return parameters;
}

int serverAt(const std::string &endpoint) { return std::stoi(endpoint); }

BuiltContexts buildForLayout(const Module &module, const Strings &parameters) {
  const Cluster &cluster = module.cluster;
  std::vector<GradientPair> pairs;
  for (const std::string &name : parameters)
    pairs.push_back(pairOf(module.parameter(name)));
  BuilderOptions options{.mode = cluster.mode,
                         .trainers = cluster.trainers,
                         .splitsDense = cluster.layout == Layout::SplitDense,
                         .hasServerSchedule = true};
  for (int server = 0; server < std::max(cluster.servers, 1); ++server)
    options.endpoints.push_back(std::to_string(server));

  if (cluster.layout == Layout::Sliced) {
    // The blocks are the same in every mode, but only async has dense ones and the counter too.
    options.mode = Mode::Async;
    return trainerSendContexts(pairs, options);
  }
  // In geo the trainer's builder leaves the dense parameters out.
  return cluster.mode == Mode::Geo ? theOneSendContexts(pairs, options)
                                   : theOneTrainerSendContexts(pairs, options);
}

BuiltContexts buildForGroups(const Module &module) {
  Strings parameters;
  for (const Group &group : module.groups)
    llvm::append_range(parameters, group.parameters);
  BuiltContexts contexts = buildForLayout(module, parameters);
  if (!std::ranges::equal(llvm::ArrayRef(contexts).drop_back(), module.groups, {}, parametersOf,
                          &Group::parameters))
    throw lacks(module, fmt::format("the groups of the {} layout", nameOf(module.cluster.layout)),
                "merge-pairs");
  return contexts;
}

} // namespace shardc::passes

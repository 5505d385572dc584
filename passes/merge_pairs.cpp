#include "passes/needs.h"
#include "passes/passes.h"

#include <set>

namespace shardc::passes {

using namespace ir;

static constexpr const char *kMergedDenseName = "Dense@Grad";

static std::set<std::string> tablesInUse(Module &module) {
  std::set<std::string> tables;
  for (const Program *program : unsplitPrograms(module))
    for (const Op &op : program->ops)
      if (op.is("read_rows"))
        tables.insert(op.get<std::string>("parameter"));
  return tables;
}

// Dense groups come first and members are in name order, which is how Paddle numbers its tables.
void mergePairs(Module &module) {
  const std::map<std::string, ValueId> gradients = gradientsOf(needStep(module));
  if (gradients.empty())
    throw lacks(module, "gradients in model.step", "derive-backward");

  std::vector<Group> groups;
  for (const auto &[name, gradient] : gradients) {
    if (module.parameter(name).isTable)
      continue;
    if (module.cluster.layout == Layout::SplitDense)
      groups.push_back({.name = gradientName(name)});
    else if (groups.empty())
      groups.push_back({.name = kMergedDenseName});
    groups.back().parameters.push_back(name);
  }
  for (const std::string &name : tablesInUse(module)) {
    const bool hasGradient = gradients.contains(name);
    groups.push_back({.name = hasGradient ? gradientName(name) : name,
                      .isSparse = true,
                      .hasGradient = hasGradient,
                      .parameters = {name}});
  }
  module.groups = std::move(groups);
}

} // namespace shardc::passes

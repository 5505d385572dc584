#include "passes/needs.h"
#include "passes/passes.h"
#include "passes/place/layout.h"

#include <llvm/ADT/STLExtras.h>

#include <set>

namespace shardc::passes {

using namespace ir;

static std::set<std::string> tablesInUse(Module &module) {
  std::set<std::string> tables;
  for (const Program *program : unsplitPrograms(module))
    for (const Op &op : program->ops)
      if (op.is("read_rows"))
        tables.insert(op.get<std::string>("parameter"));
  return tables;
}

void mergePairs(Module &module) {
  const std::map<std::string, ValueId> gradients = gradientsOf(needStep(module));
  if (gradients.empty())
    throw lacks(module, "gradients in model.step", "derive-backward");

  if (module.cluster.mode == Mode::Staged)
    return;

  // In name order, as Paddle's `minimize` leaves them.
  Strings served;
  for (const auto &[name, gradient] : gradients)
    if (!module.parameter(name).isTable && module.cluster.mode != Mode::Hybrid)
      served.push_back(name);
  llvm::append_range(served, tablesInUse(module));

  module.groups.clear();
  for (const BuiltContext &context : buildForLayout(module, served)) {
    if (context.isTensorTable)
      continue;
    Strings parameters = parametersOf(context);
    const bool hasGradient = gradients.contains(parameters.front());
    module.groups.push_back({.name = hasGradient ? context.varName : parameters.front(),
                             .isSparse = context.isSparse,
                             .hasGradient = hasGradient,
                             .parameters = std::move(parameters),
                             .placement = module.cluster.defaultPlacement(context.isSparse)});
  }
}

} // namespace shardc::passes

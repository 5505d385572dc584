#include "tools/cli/explain/cut_points.h"

#include "ir/support/text.h"
#include "passes/analysis/model_graph.h"
#include "passes/needs.h"
#include "tools/cli/console.h"

#include <fmt/format.h>

namespace shardc::tools {

using namespace ir;

std::string describeCutPoints(const Module &plan) {
  constexpr int64_t kMostListed = 2000;
  const int64_t count = std::ssize(passes::cutNamesOf(plan));
  if (count == 0)
    return "cut points: none\n";
  Module whole{.symbols = plan.symbols};
  for (Symbol &symbol : whole.symbols)
    if (symbol.name == kBatchSymbol)
      symbol.bound = passes::needJob(plan).train.batch;
  std::vector<Strings> rows{{"value", "type", "weights before it", "crossing forward in a step"}};
  const auto bytesOf = [&](const Type &type) { return whole.boundBytes(type); };
  for (const auto &[name, type, costs] : passes::cutPointsOf(plan, kMostListed, bytesOf))
    rows.push_back({name, toString(type), byteSize(costs.weights * sizeOf(DType::F32)),
                    fmt::format("{} in {}", byteSize(costs.crossingBytes),
                                counted(costs.crossingValues, "value"))});
  return fmt::format("cut points, for the `outputs` of a [[stage]]\n{}{}", formatTable(rows),
                     count <= kMostListed ? ""
                                          : fmt::format("  and {} more, which `shardc opt` shows\n",
                                                        count - kMostListed));
}

} // namespace shardc::tools

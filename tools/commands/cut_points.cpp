#include "tools/commands/cut_points.h"

#include "ir/support/text.h"
#include "passes/stages/model_graph.h"
#include "runtime/roles/role_process.h"
#include "tools/commands/console.h"

#include <fmt/format.h>

namespace shardc::tools {

using namespace ir;

std::string describeCutPoints(const Module &plan) {
  // Each takes a walk through the whole model.
  constexpr int64_t kMostListed = 2000;
  const int64_t count = std::ssize(passes::cutNamesOf(plan));
  if (count == 0)
    return "cut points: none\n";
  Module whole{.symbols = plan.symbols};
  for (Symbol &symbol : whole.symbols)
    if (symbol.name == kBatchSymbol)
      symbol.bound = runtime::jobOf(plan).train.batch;
  std::vector<Strings> rows{{"value", "type", "weights before it", "crossing forward in a step"}};
  for (const passes::CutPoint &cut : passes::cutPointsOf(plan, kMostListed)) {
    int64_t bytes = 0;
    for (const Type &type : cut.crossing)
      bytes += whole.boundBytes(type);
    rows.push_back(
        {cut.name, toString(cut.type), byteSize(cut.weights * sizeOf(DType::F32)),
         fmt::format("{} in {}", byteSize(bytes), counted(std::ssize(cut.crossing), "value"))});
  }
  return fmt::format("cut points, for the `outputs` of a [[stage]]\n{}{}", formatTable(rows),
                     count <= kMostListed ? ""
                                          : fmt::format("  and {} more, which `shardc opt` shows\n",
                                                        count - kMostListed));
}

} // namespace shardc::tools

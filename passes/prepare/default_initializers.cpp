#include "ir/core/keyed_rows.h"
#include "ir/support/error.h"
#include "ir/support/text.h"
#include "passes/passes.h"
#include "passes/prepare/bind_tables.h"

#include <cmath>

namespace shardc::passes {

using namespace ir;

/// Uniform, with a variance of 2 over the sum of the fans in and out.
static Recipe xavier(const Shape &shape) {
  const int64_t first = shape.front().factor;
  const int64_t fans = shape.size() == 1 ? 2 * first
                                         : (first + shape[1].factor) *
                                               staticProduct(llvm::ArrayRef(shape).drop_front(2));
  const double bound = std::sqrt(6 / static_cast<double>(fans));
  return {.kind = "uniform", .settings = {{"low", -bound}, {"high", bound}}};
}

void defaultInitializers(Module &module) {
  // Neither `weights` nor `startup` would do for a table that gains rows beyond the model's.
  Strings drawnWhole, growing;
  const LookupsByTable lookups = lookupsIn(module);
  for (Parameter &parameter : module.parameters) {
    if (!parameter.initializer.kind.empty() || hasAllValues(parameter))
      continue;
    const bool isBias = parameter.shape.size() < 2 && !lookups.contains(parameter.name);
    parameter.initializer =
        isBias ? Recipe{.kind = "constant", .settings = {{"value", 0}}} : xavier(parameter.shape);
    if (parameter.isHashed && parameter.frozen)
      continue; // It never gets a new row.
    (parameter.isHashed || !parameter.initial.empty() ? growing : drawnWhole)
        .push_back(parameter.name);
  }
  if (!drawnWhole.empty())
    warn(module.file,
         fmt::format("nothing says how to start {}, so weights are drawn by Xavier's uniform rule "
                     "and biases are zeros; to choose, give `weights` or `startup` under [model], "
                     "or `init` under [tables.NAME]",
                     quotedList(drawnWhole)));
  if (!growing.empty())
    warn(module.job ? module.job->path : module.file,
         fmt::format("nothing says how to draw new rows of {}, so Xavier's uniform rule does, in a "
                     "range that depends on the declared number of rows; to choose, set `init` "
                     "under [tables.NAME]",
                     quotedList(growing)));
}

} // namespace shardc::passes

#include "ir/import/common/masks.h"

#include "ir/core/axes.h"
#include "ir/core/dataflow.h"

#include <llvm/ADT/STLExtras.h>

#include <set>

namespace shardc::ir {

static ValueId beforeReshapes(Term term) {
  while (const std::optional<Term> from = term.source("reshape"))
    term = *from;
  return term.value();
}

bool areSameMask(const Term &a, const Term &b) {
  if (a.shape() != b.shape())
    return false;
  using Pair = std::pair<ValueId, ValueId>;
  std::vector<Pair> open{{beforeReshapes(a), beforeReshapes(b)}};
  std::set<Pair> seen;
  const std::vector<const Op *> makers = definingOps(a.node().builder.program());
  while (!open.empty()) {
    const Pair pair = open.back();
    open.pop_back();
    if (pair.first == pair.second || !seen.insert(pair).second)
      continue;
    const Op *one = makers[pair.first], *other = makers[pair.second];
    if (one == nullptr || other == nullptr || one->def != other->def || one->results.size() != 1 ||
        one->operands.size() != other->operands.size() || one->attributes != other->attributes)
      return false;
    for (const auto [left, right] : llvm::zip(one->operands, other->operands))
      open.emplace_back(left, right);
  }
  return true;
}

Term selectedCount(const Term &mask) {
  return {mask.node(), sumOver(mask.node(), mask.floats().value(), axesFrom(0, mask.rank()))};
}

Term withRowsFilled(const Term &x, const Term &mask, const Term &fill) {
  Shape column = mask.shape();
  column.resize(x.rank(), Dim(1));
  if (!x.isFloat() && fill.number() == 0)
    return x * mask.reshaped(column);
  return select(mask.reshaped(column), x, fill);
}

} // namespace shardc::ir

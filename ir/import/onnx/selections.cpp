#include "ir/import/onnx/selections.h"

#include "ir/core/axes.h"
#include "ir/core/dataflow.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::ir::onnx {

/// A placeholder is a multiple of the batch size that is too large for any tensor.
static constexpr int64_t kFirstPlaceholder = kMaxElements << 10;

const Selection *Selections::find(const Operand &operand) const {
  const auto *value = std::get_if<ValueId>(&operand);
  const auto found = value != nullptr ? byValue_.find(*value) : byValue_.end();
  return found == byValue_.end() ? nullptr : &found->second;
}

Size Selections::countOf(ValueId mask) {
  return {.fixed = 1, .perExample = *counted_.insert(kFirstPlaceholder + mask).first};
}

std::optional<ValueId> Selections::maskCountedBy(Size size) const {
  if (!counted_.contains(size.perExample))
    return std::nullopt;
  return static_cast<ValueId>(size.perExample - kFirstPlaceholder);
}

bool Selections::holdsCount(const Operand &operand) const {
  const auto *known = std::get_if<KnownInts>(&operand);
  return known != nullptr &&
         llvm::any_of(known->values, [&](Size size) { return maskCountedBy(size).has_value(); });
}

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

} // namespace shardc::ir::onnx

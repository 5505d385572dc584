#include "ir/import/onnx/selections.h"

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

} // namespace shardc::ir::onnx

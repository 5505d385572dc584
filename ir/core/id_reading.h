#pragma once

#include "ir/core/op_def.h"

#include <array>
#include <compare>
#include <optional>

namespace shardc::ir {

/// How an id maps to one of an embedding table's n rows.
enum class IdRule : uint8_t {
  Strict,  ///< From 0 to n - 1.
  FromEnd, ///< Also from -n to -1, counting from the end, as in ONNX.
  Hashed,  ///< Any 64 bits, unsigned, modulo n.
};
constexpr auto namesOf(IdRule) { return std::array{"strict", "from_end", "hashed"}; }

/// How an op reads one list of ids.
struct IdReading {
  IdRule rule = IdRule::Strict;
  /// The padding id reads zeros and gets no gradient, as does any id that maps to its row. It need
  /// not be in the table.
  std::optional<int64_t> padding;

  auto operator<=>(const IdReading &) const = default;
};

/// What `distinct_ids` puts in place of a padding id.
inline constexpr int64_t kPaddingIndex = -1;

/// How a `lookup` or a `lookup_grad` reads its ids.
IdReading idReadingOf(const OpView &op);
/// How a `distinct_ids` reads each of its operands.
std::vector<IdReading> idReadingsOf(const OpView &op);
/// The inverse of `idReadingsOf`.
Attributes attributesFor(llvm::ArrayRef<IdReading> readings);

} // namespace shardc::ir

#pragma once

#include "ir/core/op_def.h"

#include <array>
#include <compare>
#include <optional>

namespace shardc::ir {

/// How an id chooses among n rows.
enum class IdRule : uint8_t {
  Strict,  ///< From 0 to n - 1.
  FromEnd, ///< Also from -n to -1, counting from the end, as in ONNX.
  Hashed,  ///< Any 64 bits, unsigned, modulo n.
};
constexpr auto namesOf(IdRule) { return std::array{"strict", "from_end", "hashed"}; }

/// How an op reads one list of ids.
struct IdReading {
  IdRule rule = IdRule::Strict;
  /// This id reads zeros and gets no gradient, as does any other that chooses its row. It need not
  /// be in the table.
  std::optional<int64_t> padding;

  auto operator<=>(const IdReading &) const = default;
};

/// What `distinct_ids` puts in place of a padding id.
inline constexpr int64_t kPaddingIndex = -1;

/// Of a `lookup` or a `lookup_grad`.
IdReading idReadingOf(const OpView &op);
/// Of each operand of a `distinct_ids`.
std::vector<IdReading> idReadingsOf(const OpView &op);
/// The attributes of a `distinct_ids` that say these.
Attributes attributesFor(llvm::ArrayRef<IdReading> readings);

} // namespace shardc::ir

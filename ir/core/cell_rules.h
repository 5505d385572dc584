#pragma once

#include "ir/core/input_uses.h"

#include <array>

namespace shardc::ir {

/// Whether the keys of a [data.inputs] entry apply to a cell. That varies within a float input that
/// holds both ids and numbers.
enum class CellReading : uint8_t {
  ByEntry,
  /// Not hashed, clipped or transformed.
  AsWritten,
  /// Left as 0, since the model takes this element from the input's twin.
  Unread,
};
constexpr auto namesOf(CellReading) { return std::array{"by_entry", "as_written", "unread"}; }

struct CellRule {
  CellReading reading = CellReading::ByEntry;
  /// Whether the cell is an id in a float input, so that rounding it is an error.
  bool mustBeExact = false;
  bool refusesNegative = false;
  /// The embedding table that refuses negative ids, if the id reaches one unchanged.
  const Parameter *table = nullptr;

  bool operator==(const CellRule &) const = default;
};

/// The rule for each element of an example, or none if all have the default. The module must have
/// been through bind-job, and must outlive the rules.
std::vector<CellRule> cellRulesOf(const InputUses &uses, const InputSpec &entry, const Type &type);

} // namespace shardc::ir

#pragma once

#include "ir/core/op_def.h"

#include <array>

namespace shardc::ir {

/// How an id chooses among n rows.
enum class IdRule : uint8_t {
  Strict,  ///< From 0 to n - 1.
  FromEnd, ///< Also from -n to -1, counting from the end, as in ONNX.
  Hashed,  ///< Any 64 bits, unsigned, modulo n.
};
constexpr auto namesOf(IdRule) { return std::array{"strict", "from_end", "hashed"}; }

/// The rule of a `lookup` or a `lookup_grad`.
IdRule idRuleOf(const OpView &op);
/// The rule for each operand of a `distinct_ids`.
std::vector<IdRule> idRulesOf(const OpView &op);

} // namespace shardc::ir

#pragma once

#include "ir/core/program.h"

#include <array>

namespace shardc::ir {

/// How an id chooses among n rows: the `ids` attribute of `lookup` and `distinct_ids`.
enum class IdRule : uint8_t {
  Strict,  ///< From 0 to n - 1.
  FromEnd, ///< Also from -n to -1, counting from the end, as in ONNX.
  Hashed,  ///< Any 64 bits, unsigned, modulo n.
};
constexpr auto namesOf(IdRule) { return std::array{"strict", "from_end", "hashed"}; }

IdRule idRuleOf(const Op &op);

} // namespace shardc::ir

// Einsum, as one multiplication for each operand after the first.
#pragma once

#include "ir/import/common/term.h"

namespace shardc::ir {

/// NumPy's einsum, of at least one operand.
Term einsum(const std::string &equation, const Terms &operands);

} // namespace shardc::ir

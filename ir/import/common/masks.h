// x[mask] has no size in the IR, so its value keeps all rows, and a mask says which of them count.
#pragma once

#include "ir/import/common/term.h"

namespace shardc::ir {

/// Whether two masks are computed by the same ops from the same values.
bool areSameMask(const Term &a, const Term &b);
/// How many rows the mask selects in the global batch, as a float.
Term selectedCount(const Term &mask);
/// `x` with `fill` in the rows that the mask leaves out, which also get no gradient.
Term withRowsFilled(const Term &x, const Term &mask, const Term &fill);

} // namespace shardc::ir

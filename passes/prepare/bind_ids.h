#pragma once

#include "ir/core/module.h"

namespace shardc::passes {

/// Makes the imported programs right for the ids that the job feeds them, or throws.
///
/// - A lookup by hashed ids takes any 64 bits, and one by other ids from the data no negative one.
/// - A hashed id compares as a real item does: above the padding, and below the table's end.
/// - An id reaches its lookup as an integer, where a float could round it.
///
/// Gives whether any op was replaced. A second call replaces none.
bool bindIds(ir::Module &module);

} // namespace shardc::passes

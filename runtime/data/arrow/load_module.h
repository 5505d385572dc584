#pragma once

#include "runtime/data/arrow/module.h"

namespace shardc::runtime {

/// Loads the module on the first call. Throws at `place`, the file that needs it, if that fails.
const columnar::Module &arrowModuleFor(const std::string &place);

} // namespace shardc::runtime

#pragma once

#include "ir/core/module.h"

namespace shardc::ir {

/// Throws unless the module is well formed: unique names, values defined once and before use, types
/// as the ops' rules give them, sections that cover their parameters, and buffers that never hold
/// two live values. Any indices and sizes are safe to pass, so readers verify what they read.
/// Whether the roles fit together is verify-cluster's job.
void verify(const Module &module);

} // namespace shardc::ir

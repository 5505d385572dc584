#pragma once

#include "ir/core/module.h"

namespace shardc::ir {

/// The part of `verify` that checks one program, given that the module's declarations are sound.
void verifyProgram(const Module &module, const Program &program);

} // namespace shardc::ir

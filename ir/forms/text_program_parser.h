#pragma once

#include "ir/core/program.h"
#include "ir/forms/text_scanner.h"

namespace shardc::ir::text {

Dim parseDim(Scanner &in);
Shape parseShape(Scanner &in);

/// Parses a program from the `@` of its name to its closing brace. Resolves names, and leaves types
/// to the verifier.
Program parseProgram(Scanner &in);

} // namespace shardc::ir::text

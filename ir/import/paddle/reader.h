#pragma once

#include "ir/import/paddle/program.h"

#include <string>
#include <string_view>

namespace shardc::ir::paddle {

/// Whether this starts as a ProgramDesc does, in the binary or the text form, or is Paddle 3's
/// JSON.
bool looksLikePaddle(std::string_view content);

/// Translates Paddle 3's JSON. Decodes either form of a ProgramDesc, and skips the fields that it
/// does not know. Every block number in an attribute names a later block, so a walk into sub-blocks
/// ends.
///
/// An attribute that a variable supplies at run time holds that variable's name or names, and is
/// also an input slot of the attribute's name.
Program readProgram(std::string_view content, const std::string &file);

/// As NumPy spells it: "float32", "int64".
std::string dtypeName(VarType dtype);

} // namespace shardc::ir::paddle

#pragma once

#include "ir/core/module.h"

#include <string>
#include <string_view>

/// The form of a module that people read and golden tests diff. docs/reference/formats.md has the
/// syntax.
namespace shardc::ir {

/// Loses nothing but the numbering of values, which `parseText` gives in order of definition.
std::string printText(const Module &module);

/// Gives a verified module. Errors and each op's position are "FILE:LINE:COLUMN".
Module parseText(std::string_view text, const std::string &file);

/// Whether the first word that is not in a comment is `shardc`.
bool looksLikeText(std::string_view content);

} // namespace shardc::ir

#pragma once

#include "ir/core/module.h"
#include "ir/support/files.h"

#include <string>
#include <string_view>

/// The form of a module that `transpile` writes. docs/reference/formats.md has the layout.
namespace shardc::ir {

void writeBinary(const Module &module, const std::string &path, IfExists ifExists);
/// The same bytes in memory.
std::string printBinary(const Module &module);

/// Gives a verified module, whose parameters' values are slices of `content`.
Module parseBinary(const Bytes &content, const std::string &file);

/// Whether the content starts with the container's magic bytes.
bool looksLikeBinary(std::string_view content);

} // namespace shardc::ir

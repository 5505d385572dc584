#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace shardc::tools {

/// Writes to standard output, and throws if that fails, as it does on a full disk.
void printResult(std::string_view text);

/// Indented lines with their columns aligned.
std::string formatTable(const std::vector<std::vector<std::string>> &rows);

} // namespace shardc::tools

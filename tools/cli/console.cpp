#include "tools/cli/console.h"

#include "ir/support/error.h"
#include "ir/support/files.h"

#include <llvm/ADT/STLExtras.h>

#include <cstdio>

namespace shardc::tools {

void printResult(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
    throw failure("standard output", "cannot write the result: {}", lastSystemError())
        .fix("check the free space where it is sent");
}

std::string formatTable(const std::vector<std::vector<std::string>> &rows) {
  std::vector<size_t> widths;
  for (const std::vector<std::string> &row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (const auto [width, cell] : llvm::zip(widths, row))
      width = std::max(width, cell.size());
  }
  std::string text;
  for (const std::vector<std::string> &row : rows) {
    for (const auto [width, cell] : llvm::zip(widths, row))
      text += fmt::format("  {:{}}", cell, width);
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

} // namespace shardc::tools

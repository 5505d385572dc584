#include "tools/cli/init/toml_text.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

namespace shardc::tools {

std::string tomlText(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    if (c == '\t')
      quoted += "\\t";
    else if (llvm::isASCII(c) && !llvm::isPrint(c))
      quoted += fmt::format("\\u{:04X}", c);
    else
      quoted.append(c == '"' || c == '\\' ? "\\" : "").push_back(c);
  }
  return quoted + '"';
}

std::string tomlList(const std::vector<std::string> &texts) {
  return fmt::format("[{}]", llvm::join(llvm::map_range(texts, tomlText), ", "));
}

} // namespace shardc::tools

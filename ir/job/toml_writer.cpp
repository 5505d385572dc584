#include "ir/job/toml_writer.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

namespace shardc::ir::job {

std::string tomlText(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text)
    if (c == '"' || c == '\\')
      (quoted += '\\') += c;
    else if (c == '\t')
      quoted += "\\t";
    else if (llvm::isASCII(c) && !llvm::isPrint(c))
      quoted += fmt::format("\\u{:04X}", static_cast<int>(c));
    else
      quoted += c;
  return quoted + '"';
}

std::string tomlFloat(double number) {
  const std::string digits = fmt::to_string(number);
  return digits.find_first_of(".en") == std::string::npos ? digits + ".0" : digits;
}

std::string tomlKey(std::string_view name) {
  const auto isBare = [](char c) { return llvm::isAlnum(c) || c == '_' || c == '-'; };
  return !name.empty() && llvm::all_of(name, isBare) ? std::string(name) : tomlText(name);
}

int lineIn(const std::string &path, llvm::StringRef place) {
  int line = 0;
  return place.consume_front(path + ":") && !place.getAsInteger(10, line) ? line : 0;
}

void TomlWriter::section(std::string_view header, const std::string &place,
                         llvm::function_ref<void()> keys) {
  text_ += marksLines_ ? fmt::format("{}{}{}\n", header, kLineMark, lineIn(path_, place))
                       : fmt::format("{}{}\n", text_.empty() ? "" : "\n", header);
  keys();
}

void TomlWriter::optionalSection(std::string_view header, const std::string &place,
                                 llvm::function_ref<void()> keys) {
  const size_t beforeHeader = text_.size();
  section(header, place, [] {});
  const size_t beforeKeys = text_.size();
  keys();
  if (text_.size() == beforeKeys && lineIn(path_, place) == 0)
    text_.resize(beforeHeader);
}

} // namespace shardc::ir::job

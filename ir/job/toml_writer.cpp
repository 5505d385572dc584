#include "ir/job/toml_writer.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

namespace shardc::ir::job {

std::string TomlWriter::spellText(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text)
    if (c == '"' || c == '\\')
      (quoted += '\\') += c;
    else if (llvm::isASCII(c) && !llvm::isPrint(c))
      quoted += fmt::format("\\u{:04X}", static_cast<int>(c));
    else
      quoted += c;
  return quoted + '"';
}

std::string TomlWriter::spellFloat(double number) {
  const std::string digits = fmt::to_string(number);
  return digits.find_first_of(".en") == std::string::npos ? digits + ".0" : digits;
}

std::string TomlWriter::spellKey(std::string_view name) {
  const auto isBare = [](char c) { return llvm::isAlnum(c) || c == '_' || c == '-'; };
  return !name.empty() && llvm::all_of(name, isBare) ? std::string(name) : spellText(name);
}

int TomlWriter::lineOf(const std::string &place) const {
  llvm::StringRef rest = place;
  int line = 0;
  return rest.consume_front(path_ + ":") && !rest.getAsInteger(10, line) ? line : 0;
}

void TomlWriter::section(std::string_view header, const std::string &place,
                         llvm::function_ref<void()> keys) {
  text_ += marksLines_ ? fmt::format("{}{}{}\n", header, kLineMark, lineOf(place))
                       : fmt::format("{}{}\n", text_.empty() ? "" : "\n", header);
  keys();
}

void TomlWriter::optionalSection(std::string_view header, const std::string &place,
                                 llvm::function_ref<void()> keys) {
  const size_t beforeHeader = text_.size();
  section(header, place, [] {});
  const size_t beforeKeys = text_.size();
  keys();
  if (text_.size() == beforeKeys && lineOf(place) == 0)
    text_.resize(beforeHeader);
}

} // namespace shardc::ir::job

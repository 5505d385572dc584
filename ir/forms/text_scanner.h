#pragma once

#include "ir/forms/text_spelling.h"
#include "ir/support/enum_names.h"

#include <llvm/ADT/STLFunctionalExtras.h>

#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace shardc::ir::text {

/// Reads words, names, numbers and lists. The scanner always stands on a token, a line's end or the
/// file's end. `accept` takes something if it is next; every other method throws unless it is.
class Scanner {
public:
  Scanner(std::string_view text, std::string file);

  /// "FILE:LINE:COLUMN" of what is next.
  std::string place() const;
  /// "expected WHAT, but found ...".
  Error expected(std::string_view what) const;

  bool atEnd() const { return rest_.empty(); }
  bool atLineEnd() const { return atEnd() || at("\n"); }
  bool at(std::string_view sign) const { return rest_.starts_with(sign); }
  /// Empty if no word is next.
  std::string_view nextWord() const { return rest_.substr(0, wordLength(rest_)); }

  bool accept(std::string_view sign);
  bool acceptWord(std::string_view word);
  void expect(std::string_view sign);
  void skipBlankLines();
  /// Also skips the blank lines that follow.
  void endLine();

  /// Reads a bare or quoted name.
  std::string name(std::string_view what);
  /// Skips a `|` and one space, and gives the rest of the line unchanged.
  std::string_view rawLine();

  template <typename Number> Number number() {
    const std::string_view word = nextWord();
    const std::optional<Number> value = parseNumber<Number>(word);
    if (!value)
      throw expected(fmt::format("a {}-bit {}", 8 * sizeof(Number),
                                 std::is_integral_v<Number> ? "integer" : "float"));
    advance(word.size());
    return *value;
  }

  template <typename Enum> Enum enumerator(std::string_view what) {
    const std::string start = place();
    return parseEnum<Enum>(name(fmt::format("a {}", what)), what, start);
  }

  /// Reads items between brackets, with commas. A list may span lines and end in a comma.
  void list(std::string_view open, std::string_view close, llvm::function_ref<void()> readItem);

  template <typename Number> std::vector<Number> numbers() {
    std::vector<Number> values;
    list("[", "]", [&] { values.push_back(number<Number>()); });
    return values;
  }
  std::vector<std::string> names(std::string_view what);

private:
  /// Also skips spaces and a comment.
  void advance(size_t count);
  std::string quoted();
  char escaped();

  std::string file_;
  std::string_view rest_;
  const char *lineStart_;
  int64_t line_ = 1;
};

} // namespace shardc::ir::text

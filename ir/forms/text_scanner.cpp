#include "ir/forms/text_scanner.h"

#include <llvm/ADT/StringExtras.h>

namespace shardc::ir::text {

static std::string_view withoutByteOrderMark(std::string_view text) {
  constexpr std::string_view kMark = "\xef\xbb\xbf";
  return text.substr(text.starts_with(kMark) ? kMark.size() : 0);
}

Scanner::Scanner(std::string_view text, std::string file)
    : file_(std::move(file)), rest_(withoutByteOrderMark(text)), lineStart_(rest_.data()) {
  advance(0);
}

std::string Scanner::place() const {
  return fmt::format("{}:{}:{}", file_, line_, rest_.data() - lineStart_ + 1);
}

Error Scanner::expected(std::string_view what) const {
  if (atEnd())
    return badInput(place(), "expected {}, but the file ends", what)
        .fix("the file may be cut short: copy it again, or rebuild it with `shardc transpile`");
  constexpr size_t kMostShown = 40;
  const std::string_view token =
      rest_.substr(0, std::clamp<size_t>(nextWord().size(), 1, kMostShown));
  return badInput(place(), "expected {}, but found {}", what,
                  atLineEnd() ? "the end of the line" : quote(token))
      .fix("correct the line; docs/reference/formats.md has the syntax");
}

void Scanner::advance(size_t count) {
  rest_.remove_prefix(count);
  rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r"), rest_.size()));
  if (at("//"))
    rest_.remove_prefix(std::min(rest_.find('\n'), rest_.size()));
}

bool Scanner::accept(std::string_view sign) {
  if (!at(sign))
    return false;
  advance(sign.size());
  return true;
}

bool Scanner::acceptWord(std::string_view word) { return nextWord() == word && accept(word); }

void Scanner::expect(std::string_view sign) {
  if (!accept(sign))
    throw expected(fmt::format("'{}'", sign));
}

void Scanner::skipBlankLines() {
  while (at("\n")) {
    ++line_;
    lineStart_ = rest_.data() + 1;
    advance(1);
  }
}

void Scanner::endLine() {
  if (!atLineEnd())
    throw expected("the end of the line");
  skipBlankLines();
}

std::string Scanner::name(std::string_view what) {
  if (at("\""))
    return quoted();
  const std::string_view word = nextWord();
  if (word.empty())
    throw expected(what);
  advance(word.size());
  return std::string(word);
}

std::string Scanner::quoted() {
  std::string text;
  rest_.remove_prefix(1);
  while (!accept("\"")) {
    if (atLineEnd())
      throw expected("a closing quote");
    const char c = rest_.front();
    rest_.remove_prefix(1);
    text += c == '\\' ? escaped() : c;
  }
  return text;
}

char Scanner::escaped() {
  uint8_t byte = 0;
  if (rest_.size() >= 3 && at("x") && llvm::tryGetHexFromNibbles(rest_[1], rest_[2], byte)) {
    rest_.remove_prefix(3);
    return static_cast<char>(byte);
  }
  const size_t index = atEnd() ? std::string::npos : std::string_view("\"\\nrt").find(rest_[0]);
  if (index == std::string::npos)
    throw expected(R"(one of the escapes \" \\ \n \r \t \xHH)");
  rest_.remove_prefix(1);
  return "\"\\\n\r\t"[index];
}

std::string_view Scanner::rawLine() {
  rest_.remove_prefix(at("| ") ? 2 : 1);
  std::string_view line = rest_.substr(0, rest_.find('\n'));
  rest_.remove_prefix(line.size());
  if (line.ends_with('\r'))
    line.remove_suffix(1);
  return line;
}

void Scanner::list(std::string_view open, std::string_view close,
                   llvm::function_ref<void()> readItem) {
  expect(open);
  for (skipBlankLines(); !accept(close); skipBlankLines()) {
    readItem();
    skipBlankLines();
    if (!accept(",") && !at(close))
      throw expected(fmt::format("',' or '{}'", close));
  }
}

std::vector<std::string> Scanner::names(std::string_view what) {
  std::vector<std::string> names;
  list("[", "]", [&] { names.push_back(name(what)); });
  return names;
}

} // namespace shardc::ir::text

#include "runtime/data/text/printed_list.h"

#include "ir/support/error.h"
#include "runtime/data/text/cells.h"
#include "runtime/data/text/plain_cells.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/ConvertUTF.h>

namespace shardc::runtime {

using llvm::StringRef;
using PrintedValues = llvm::SmallVector<StringRef, 64>;

static bool isQuote(char c) { return c == '\'' || c == '"'; }

/// The length of the quoted text at the start, with its quotes; 0 if there is none.
static size_t quotedLength(StringRef text) {
  for (size_t at = 1; at < text.size() && isQuote(text.front()); at += text[at] == '\\' ? 2 : 1)
    if (text[at] == text.front())
      return at + 1;
  return 0;
}

/// NumPy 2 prints a list of its own scalars as [np.int64(1), np.str_('a')].
static StringRef withoutType(StringRef value) {
  if (value.starts_with("np.") && value.ends_with(")"))
    return value.split('(').second.drop_back();
  return value;
}

/// Whether a program would print this as a value of a list, where other text has quotes.
static bool isLiteral(StringRef value) {
  return quotedLength(value) == value.size() || parseNumber(value, DecimalMark::Point) ||
         parseBoolean(value) || meansNoValue(value) || value == "...";
}

/// Splits at what `gapAt` finds, outside quotes. The brackets of inner lists go too.
template <typename GapAt> static PrintedValues splitValues(StringRef text, const GapAt &gapAt) {
  PrintedValues values;
  while (!(text = text.ltrim(" \t\r\n[")).empty()) {
    const size_t quote = text.starts_with("np.str_(") ? text.find('(') + 1 : 0;
    size_t end = quote + quotedLength(text.drop_front(quote));
    while (end < text.size() && gapAt(text.drop_front(end)) == 0)
      ++end;
    if (const StringRef value = text.take_front(end).rtrim(" \t\r\n]"); !value.empty())
      values.push_back(withoutType(value));
    text = text.drop_front(end);
    text = text.drop_front(text.empty() ? 0 : gapAt(text));
  }
  return values;
}

/// Whether the first bracket closes at the very end, as it does not in "[a]|[b]".
static bool isOneList(StringRef cell) {
  const char open = cell.front(), close = open == '(' ? ')' : static_cast<char>(open + 2);
  int depth = 0;
  for (size_t at = 0; at < cell.size(); ++at) {
    if (at > 0 && !llvm::isAlnum(cell[at - 1]))
      at += quotedLength(cell.drop_front(at));
    if (at < cell.size() && cell[at] == open)
      ++depth;
    if (at < cell.size() && cell[at] == close && --depth == 0)
      return at + 1 == cell.size();
  }
  return false;
}

static void appendCodePoint(uint32_t code, std::string &text) {
  std::array<char, UNI_MAX_UTF8_BYTES_PER_CODE_POINT> bytes{};
  char *end = bytes.data();
  if (!llvm::ConvertCodePointToUTF8(code, end))
    throw badInput("", "this list has an escape for {:#x}, which is no character", code)
        .fix("correct the cell");
  text.append(bytes.data(), end);
}

/// Takes what follows the backslash of \xNN, \uNNNN or \UNNNNNNNN.
static std::optional<uint32_t> takeCodePoint(StringRef &rest) {
  const size_t kind = rest.empty() ? StringRef::npos : StringRef("xuU").find(rest.front());
  const size_t digits = kind == StringRef::npos ? 0 : size_t{2} << kind;
  uint32_t code = 0;
  if (digits == 0 || rest.size() <= digits || rest.substr(1, digits).getAsInteger(16, code))
    return std::nullopt;
  rest = rest.drop_front(1 + digits);
  // JSON spells what lies beyond 16 bits as a pair of surrogates.
  if (code >> 10 == 0xD800 >> 10 && rest.consume_front("\\"))
    code = 0x10000 + (code % 0x400 << 10) + takeCodePoint(rest).value_or(0) % 0x400;
  return code;
}

/// The escapes of Python and of JSON.
std::string_view PrintedList::unescaped(std::string_view escaped) {
  static constexpr std::string_view kNames = "nrtbf", kControls = "\n\r\t\b\f";
  std::string &text = unescaped_.emplace_back();
  for (StringRef rest = escaped; !rest.empty();) {
    const bool isEscape = rest.size() > 1 && rest.consume_front("\\");
    if (const std::optional<uint32_t> code = isEscape ? takeCodePoint(rest) : std::nullopt) {
      appendCodePoint(*code, text);
      continue;
    }
    const size_t control = isEscape ? kNames.find(rest.front()) : std::string_view::npos;
    text += control == std::string_view::npos ? rest.front() : kControls[control];
    rest = rest.drop_front();
  }
  const size_t size = text.size();
  text.resize(size + kPlainCellSlack);
  return {text.data(), size};
}

std::string_view PrintedList::withoutClass(std::string_view cell) {
  const size_t close = cell.rfind(']');
  if (close != std::string_view::npos && cell.back() == ')')
    for (const std::string_view start : {"array([", "list([", "tensor(["})
      if (cell.starts_with(start))
        return cell.substr(0, close + 1).substr(start.size() - 1);
  return cell;
}

/// The values between the brackets, as they are printed. Empty if the cell is no list.
static std::optional<PrintedValues> valuesOf(StringRef cell, StringRef split) {
  if (!isOneList(cell))
    return std::nullopt;
  const StringRef inside = cell.drop_front().drop_back();
  const auto atSplit = [&](StringRef rest) -> size_t {
    return rest.starts_with(split) ? split.size() : 0;
  };
  const bool isTuple = cell.front() == '(';
  PrintedValues found = splitValues(inside, [&](StringRef rest) -> size_t {
    return rest.front() == ',' || llvm::isSpace(rest.front()) ? 1 : atSplit(rest);
  });
  if (llvm::all_of(found, isLiteral))
    return isTuple && found.size() == 1 && !inside.ends_with(",") ? std::nullopt
                                                                  : std::optional(found);
  if (isTuple)
    return std::nullopt;
  // Spark prints text without quotes, and so one value looks like an item in brackets.
  found = splitValues(inside, [](StringRef rest) -> size_t { return rest.front() == ',' ? 1 : 0; });
  if (found.size() != 1 || split.empty() || split.starts_with(","))
    return found;
  found = splitValues(inside, atSplit);
  return found.size() == 1 ? std::nullopt : std::optional(found);
}

bool PrintedList::read(std::string_view cell, std::string_view split,
                       std::vector<std::string_view> &values) {
  const std::optional<PrintedValues> found = valuesOf(withoutClass(cell), split);
  if (!found)
    return false;
  unescaped_.clear();
  for (StringRef value : *found) {
    if (value == "...")
      throw badInput("", "this list has \"...\" where NumPy has left values out")
          .fix("write the file again from lists, with the arrays' tolist()");
    if (quotedLength(value) == value.size()) {
      value = value.drop_front().drop_back();
      value = (value.contains('\\') ? StringRef(unescaped(value)) : value).trim();
    } else if (value.size() > 1 && value.ends_with(".") &&
               llvm::all_of(value.drop_back().ltrim('-'), llvm::isDigit)) {
      value = value.drop_back(); // NumPy's "1."
    }
    if (!value.empty())
      values.push_back(value);
  }
  return true;
}

} // namespace shardc::runtime

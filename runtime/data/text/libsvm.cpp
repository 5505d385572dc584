#include "runtime/data/text/libsvm.h"

#include "ir/core/data_formats.h"
#include "ir/support/error.h"
#include "runtime/data/text/byte_lanes.h"
#include "runtime/data/text/csv_fields.h"
#include "runtime/data/text/plain_cells.h"
#include "runtime/data/text/slot_lines.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

namespace shardc::runtime {

bool isLibsvmComment(std::string_view line) {
  const auto *first = std::ranges::find_if(line, [](char c) { return c != ' ' && c != '\t'; });
  return first != line.end() && *first == '#';
}

LibsvmTokenizer::LibsvmTokenizer(const std::vector<WantedColumn> &wanted, bool checksUnreadParts)
    : checksUnreadParts_(checksUnreadParts) {
  for (const auto [index, column] : llvm::enumerate(wanted)) {
    readsValues_ |= column.name == ir::libsvm::kValues || column.name == ir::libsvm::kFeatures;
    if (column.name == ir::libsvm::kLabel)
      (column.isBinary ? binaryLabels_ : labels_).push_back(index);
    else if (column.name == ir::libsvm::kQuery)
      queries_.push_back(index);
    else if (column.name == ir::libsvm::kIndices)
      indices_.push_back(index);
    else if (column.name == ir::libsvm::kValues)
      values_.push_back(index);
  }
}

static Error notLibsvm(std::string_view word, std::string_view expected) {
  return badInput("", "{} is not {}", excerpt(word), expected)
      .fix("correct the row, or set `format` under [data] to that of the file");
}

void LibsvmTokenizer::checkUnreadNumber(std::string_view text, std::string_view word) const {
  if (checksUnreadParts_ && !parseNumber(text, DecimalMark::Point) && !meansNoValue(text))
    throw notLibsvm(word, "a name or an index, a colon and one number");
}

/// A label that is text, or that nothing reads, could be a whole line of another format.
static void checkLabelWord(std::string_view label, bool isWanted, bool standsAlone) {
  if (label.find(',') == std::string_view::npos && parseNumber(label, DecimalMark::Point))
    return;
  if (label.find_first_of(";|\"{") != std::string_view::npos || (standsAlone && !isWanted))
    throw notLibsvm(label, "a label followed by pairs of INDEX:VALUE");
}

void LibsvmTokenizer::takeLabel(std::string_view &rest, CellLists &cells) const {
  static constexpr std::array<char, 1 + kPlainCellSlack> kZero{'0'};
  // The two classes come in no order, so this path has no branch on the sign.
  const bool isPlus = rest.starts_with('+'), isMinus = rest.starts_with('-');
  if (labels_.empty() && isPlus != isMinus && rest.substr(1).starts_with("1 ")) {
    const std::array<const char *, 2> digits{&rest[1], kZero.data()};
    for (const size_t column : binaryLabels_)
      cells.add(column, {digits[isMinus ? 1 : 0], 1});
    rest.remove_prefix(2);
    return;
  }
  const bool isWanted = !labels_.empty() || !binaryLabels_.empty();
  const std::string_view line = rest;
  std::string_view label = takeWord(rest);
  if (llvm::is_contained(label, ':')) {
    if (isWanted)
      throw badInput("", "this row starts with {}, and has no label", excerpt(label))
          .fix("put the label first; for words that name their slot, set format = \"slots\"");
    rest = line;
    return;
  }
  if (isWanted && llvm::is_contained(label, ','))
    throw badInput("", "the label {} has a comma, but a row takes one label", excerpt(label))
        .fix("give each row one label, with a decimal point; for CSV, set format = \"csv\"");
  if (checksUnreadParts_ && (label.size() > 1 || !llvm::all_of(label, llvm::isDigit)))
    checkLabelWord(label, isWanted, /*standsAlone=*/trimmed(rest).empty());
  label.remove_prefix(label.starts_with('+') ? 1 : 0);
  for (const size_t column : labels_)
    cells.add(column, label);
  for (const size_t column : binaryLabels_)
    cells.add(column, withoutZeroFraction(label, DecimalMark::Point) == "-1"
                          ? std::string_view(kZero.data(), 1)
                          : label);
}

const char *LibsvmTokenizer::takeOtherWord(std::string_view rest, CellLists &cells) const {
  const std::string_view word = rest.substr(0, rest.find_first_of(" \t#"));
  const std::optional<SlotValue> pair = splitSlotWord(word, ir::SlotOrder::SlotValue);
  uint64_t index = 0;
  if (pair && pair->slot == ir::libsvm::kQuery)
    for (const size_t column : queries_)
      cells.add(column, pair->value);
  else if (pair && !llvm::StringRef(pair->slot).getAsInteger(10, index))
    cells.pairs.emplace_back(index, IndexedValue::kUnparsed, std::to_address(word.begin()),
                             std::to_address(pair->slot.end()), std::to_address(word.end()));
  else
    throw badInput("", "{} is not a feature's index, a colon and its value", excerpt(word))
        .fix("correct the row; for words that name their slot, set format = \"slots\"");
  // A value with a colon, as in LIBFFM, is wrong even where `max_length` drops it.
  if ((pair->slot == ir::libsvm::kQuery ? queries_.empty() : !readsValues_) ||
      llvm::is_contained(pair->value, ':'))
    checkUnreadNumber(pair->value, word);
  return std::to_address(word.end());
}

/// Takes the leading pairs whose value is 1, as all are in most files, and returns their end. It
/// finds the colons first, so that no index's parsing waits for the one before it.
static const char *takeOnes(const char *at, const char *end, std::vector<IndexedValue> &pairs) {
  while (at < end) {
    const char *const block = at;
    for (uint64_t colons = matchMask(':', block); colons != 0; colons &= colons - 1) {
      const char *const colon = block + std::countr_zero(colons);
      const ptrdiff_t length = colon - at;
      if (colon >= end || length < 1 || length > 8)
        return at;
      const uint64_t digits = digitsAt(at) << (64 - 8 * length);
      if (notDigitsIn(digits) != 0 || colon[1] != '1' || (colon[2] != ' ' && colon + 2 != end))
        return at;
      pairs.emplace_back(valueOfDigits(digits), 1, at, colon, colon + 2);
      at = colon + 3;
    }
    if (at == block)
      break;
  }
  return at;
}

void LibsvmTokenizer::tokenize(std::string_view line, CellLists &cells) const {
  takeLabel(line, cells);
  const char *const end = std::to_address(line.end());
  const char *at = std::to_address(line.begin()) + (line.starts_with(' ') ? 1 : 0);
  for (at = takeOnes(at, end, cells.pairs); at < end;) {
    if (const auto index = scanDigits(at); index.end != nullptr && *index.end == ':') {
      const auto value = scanDecimal(index.end + 1, '.');
      if (value.end != nullptr && (*value.end == ' ' || value.end == end)) {
        cells.pairs.emplace_back(index.value, value.value, at, index.end, value.end);
        at = value.end + 1;
        continue;
      }
    }
    if (*at == '#')
      break;
    at = *at == ' ' || *at == '\t' ? at + 1 : takeOtherWord({at, end}, cells);
  }
  for (const size_t column : indices_)
    for (const IndexedValue &pair : cells.pairs)
      cells.add(column, pair.indexText());
  for (const size_t column : values_)
    for (const IndexedValue &pair : cells.pairs)
      cells.add(column, pair.valueText());
}

} // namespace shardc::runtime

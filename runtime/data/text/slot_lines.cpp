#include "runtime/data/text/slot_lines.h"

#include "ir/support/error.h"
#include "ir/support/text.h"
#include "runtime/data/text/csv_fields.h"
#include "runtime/data/text/csv_header.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

namespace shardc::runtime {

static bool separatesSlots(char c) { return c == ' ' || c == '\t'; }

std::string_view takeWord(std::string_view &rest) {
  size_t begin = 0;
  while (begin < rest.size() && separatesSlots(rest[begin]))
    ++begin;
  size_t end = begin;
  while (end < rest.size() && !separatesSlots(rest[end]))
    ++end;
  const std::string_view word = rest.substr(begin, end - begin);
  rest.remove_prefix(end);
  return word;
}

std::optional<SlotValue> splitSlotWord(std::string_view word, ir::SlotOrder order) {
  const bool slotIsFirst = order == ir::SlotOrder::SlotValue;
  const size_t colon = slotIsFirst ? word.find(':') : word.rfind(':');
  if (colon == std::string_view::npos)
    return std::nullopt;
  const std::string_view left = word.substr(0, colon), right = word.substr(colon + 1);
  return SlotValue{.slot = slotIsFirst ? left : right, .value = slotIsFirst ? right : left};
}

SlotTokenizer::SlotTokenizer(const ir::DataSpec &spec, const std::vector<WantedColumn> &wanted,
                             bool checksUnreadParts)
    : spec_(&spec), checksUnreadParts_(checksUnreadParts), byPosition_(spec.columns.size()) {
  if (spec.format == ir::DataFormat::Libsvm) {
    libsvm_.emplace(wanted, checksUnreadParts);
    return;
  }
  if (spec.format == ir::DataFormat::Slots) {
    for (const auto [index, column] : llvm::enumerate(wanted))
      byName_[column.name].push_back(index);
    return;
  }
  const std::vector<size_t> positions = findInColumns(spec.columns, wanted);
  for (const auto [index, position] : llvm::enumerate(positions)) {
    byPosition_[position].push_back(index);
    slotsNeeded_ = std::max(slotsNeeded_, position + 1);
  }
}

void SlotTokenizer::tokenize(std::string_view line, CellLists &cells) const {
  cells.clear();
  if (libsvm_)
    libsvm_->tokenize(line, cells);
  else if (spec_->format == ir::DataFormat::Slots)
    tokenizeNamed(line, cells);
  else
    tokenizeCounted(line, cells);
}

/// Whether the word has punctuation of CSV or JSON.
static bool hasForeignMarks(std::string_view word) {
  return llvm::any_of(
      word, [](char c) { return c == ',' || c == ';' || c == '"' || c == '{' || c == '}'; });
}

void SlotTokenizer::tokenizeNamed(std::string_view line, CellLists &cells) const {
  const ir::SlotOrder order = spec_->slotOrder.value_or(ir::SlotOrder::SlotValue);
  for (std::string_view word = takeWord(line); !word.empty(); word = takeWord(line)) {
    const std::optional<SlotValue> pair = splitSlotWord(word, order);
    if (!pair)
      throw badInput("", "{} has no colon between a slot and a value", excerpt(word))
          .fix("correct the row; for counts and values with no names, set format = \"multislot\"");
    if (const auto found = byName_.find(pair->slot); found != byName_.end())
      for (const size_t column : found->second)
        cells.add(column, pair->value);
    else if (checksUnreadParts_ && (pair->slot.empty() || hasForeignMarks(pair->slot)))
      throw badInput("", "{} is not a slot's name and a value", excerpt(word))
          .fix("correct the row, or set `format` under [data] to that of the file");
  }
}

static constexpr const char *kCorrectTheOrder =
    "correct the row, or list the file's slots in order under [data] as columns = [...]";

static int64_t parseCount(std::string_view word, const std::string &slot) {
  int64_t count = 0;
  if (word.empty())
    throw badInput("", "this row ends before slot '{}'", slot).fix(kCorrectTheOrder);
  if (llvm::StringRef(word).getAsInteger(10, count) || count < 0)
    throw badInput("", "slot '{}' starts with {}, which is no count of values", slot, excerpt(word))
        .fix(llvm::is_contained(word, ':')
                 ? "for values that name their slot, set format = \"slots\""
                 : kCorrectTheOrder);
  if (count == 0)
    throw badInput("", "slot '{}' has a count of 0", slot)
        .fix("give each slot a value, such as a padding id, and check the order of the slots");
  return count;
}

/// A slot may hold text, but not a fragment of a line in another format.
void SlotTokenizer::checkUnreadValue(std::string_view value, size_t position) const {
  const llvm::StringRef afterDigits = llvm::StringRef(value).drop_while(llvm::isDigit);
  if (afterDigits.find_first_of(":,;{") == 0)
    throw badInput("", "slot '{}' holds {}, which is not one value", spec_->columns[position],
                   excerpt(value))
        .fix("correct the row, or set `format` under [data] to that of the file");
}

void SlotTokenizer::tokenizeCounted(std::string_view line, CellLists &cells) const {
  for (size_t position = 0; position < byPosition_.size(); ++position) {
    const std::string &slot = spec_->columns[position];
    const std::string_view word = takeWord(line);
    if (word.empty() && position >= slotsNeeded_)
      return;
    const int64_t count = parseCount(word, slot);
    for (int64_t taken = 0; taken < count; ++taken) {
      const std::string_view value = takeWord(line);
      if (value.empty())
        throw badInput("", "slot '{}' has a count of {}, but the row ends after {}", slot, count,
                       counted(taken, "value"))
            .fix(kCorrectTheOrder);
      for (const size_t column : byPosition_[position])
        cells.add(column, value);
      if (byPosition_[position].empty() && checksUnreadParts_)
        checkUnreadValue(value, position);
    }
  }
  if (const std::string_view extra = takeWord(line); !extra.empty())
    throw badInput("", "this row goes on with {} after its {}", excerpt(extra),
                   counted(std::ssize(byPosition_), "slot"))
        .fix(kCorrectTheOrder);
}

} // namespace shardc::runtime

#include "runtime/data/text/column_survey.h"

#include "ir/support/error.h"
#include "runtime/data/text/cells.h"
#include "runtime/data/text/printed_list.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringRef.h>

#include <cmath>

namespace shardc::runtime {

static bool isGap(std::string_view text) { return text.empty() || meansNoValue(text); }

static std::optional<double> numberWithEitherMark(std::string_view text) {
  if (const std::optional<double> number = parseNumber(text, DecimalMark::Point))
    return number;
  if (const std::optional<bool> flag = parseBoolean(text))
    return *flag ? 1 : 0;
  return parseNumber(text, DecimalMark::Comma);
}

static bool isGapOrNumber(std::string_view text) {
  return numberWithEitherMark(text).has_value() || isGap(text);
}

static llvm::SmallVector<llvm::StringRef> slicesOf(llvm::StringRef cell, llvm::StringRef split) {
  llvm::SmallVector<llvm::StringRef> slices;
  cell.split(slices, split);
  for (llvm::StringRef &slice : slices)
    slice = slice.trim();
  llvm::erase(slices, "");
  return slices;
}

void ColumnTally::noteMarks(std::string_view cell) {
  for (size_t index = 0; index < kMarks.size(); ++index) {
    hasMark_[index] |= cell.find(kMarks[index]) != std::string_view::npos;
    leavesText_[index] =
        leavesText_[index] || !llvm::all_of(slicesOf(cell, kMarks.substr(index, 1)), isGapOrNumber);
  }
}

bool ColumnTally::addPrintedList(std::string_view cell) {
  PrintedList list;
  std::vector<std::string_view> values;
  try {
    // Under a split other than the comma, an item such as [UNK] is no list.
    if (!list.read(cell, column_.split.empty() ? "|" : column_.split, values))
      return false;
  } catch (const Error &) {
    // A run reports the damaged list, with its line.
    values.clear();
  }
  hasPrintedList_ = true;
  for (const std::string_view value : values)
    addValue(value);
  return true;
}

void ColumnTally::addCell(std::string_view cell) {
  if (PrintedList::mayBe(cell) && addPrintedList(cell))
    return;
  if (column_.split.empty())
    addValue(cell);
  else
    for (const llvm::StringRef slice : slicesOf(cell, column_.split))
      addValue(slice);
  if ((!column_.isNumeric || !column_.split.empty()) && !isGapOrNumber(cell))
    noteMarks(cell);
}

void ColumnTally::noteFiller(double number) {
  for (auto [padding, run] : llvm::zip_equal(column_.fillers, runs_)) {
    if (number == static_cast<double>(padding.filler)) {
      ++run;
      continue;
    }
    if (run > 0)
      (run == inRow_ ? padding.atStart : padding.between) = true;
    run = 0;
  }
}

void ColumnTally::addValue(std::string_view text) {
  const std::optional<double> number = numberWithEitherMark(text);
  noteFiller(number.value_or(1));
  ++inRow_;
  if (!number && isGap(text)) {
    column_.hasGaps = true;
    return;
  }
  if (column_.texts.size() < ColumnSurvey::kMostTexts)
    ++column_.texts[std::string(withoutZeroFraction(text, DecimalMark::Point))];
  column_.isNumeric &= number.has_value();
  column_.isWhole &= number && *number == std::trunc(*number);
  column_.hasZero |= number == 0;
  column_.least = std::min(column_.least, number.value_or(column_.least));
  column_.most = std::max(column_.most, number.value_or(column_.most));
}

void ColumnTally::endRow() {
  if (inRow_ == 0)
    return;
  for (auto [padding, run] : llvm::zip_equal(column_.fillers, runs_))
    padding.atEnd |= run > 0 && run < inRow_;
  column_.shortest = std::min(column_.shortest, inRow_);
  column_.longest = std::max(column_.longest, inRow_);
  ++rowsWithValue_;
  inRow_ = 0;
  runs_ = {};
}

std::string ColumnTally::splitFound() const {
  if (hasPrintedList_)
    return ",";
  for (size_t index = 0; index < kMarks.size(); ++index)
    if (hasMark_[index] && (index == 0 || !leavesText_[index]))
      return {kMarks[index]};
  return "";
}

ColumnSurvey ColumnTally::finish(int64_t rows) const {
  ColumnSurvey column = column_;
  column.hasGaps |= rowsWithValue_ < rows;
  if (const auto *mark = llvm::find(hasMark_, true); mark != hasMark_.end())
    column.likelySplit = kMarks[mark - hasMark_.begin()];
  return column;
}

} // namespace shardc::runtime

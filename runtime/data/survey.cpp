#include "runtime/data/survey.h"

#include "ir/job/data_formats.h"
#include "ir/support/error.h"
#include "runtime/data/csv_fields.h"
#include "runtime/data/format_guess.h"
#include "runtime/data/record_reader.h"
#include "runtime/data/slot_lines.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/JSON.h>

#include <cmath>
#include <span>
#include <utility>

namespace shardc::runtime {
namespace {

using ir::DataFormat;
using Texts = std::vector<std::string>;

bool isGap(std::string_view text) { return text.empty() || meansNoValue(text); }

std::optional<double> numberWithEitherMark(std::string_view text) {
  const std::optional<double> number = parseNumber(text, DecimalMark::Point);
  return number ? number : parseNumber(text, DecimalMark::Comma);
}

llvm::SmallVector<llvm::StringRef> piecesOf(llvm::StringRef cell, llvm::StringRef split) {
  llvm::SmallVector<llvm::StringRef> pieces;
  cell.split(pieces, split);
  for (llvm::StringRef &piece : pieces)
    piece = piece.trim();
  llvm::erase(pieces, "");
  return pieces;
}

/// Prose has spaces and commas too, so those split only numbers.
std::string findSplit(const Texts &cells) {
  if (llvm::any_of(cells, [](llvm::StringRef cell) { return cell.contains('|'); }))
    return "|";
  const auto isValue = [](std::string_view text) {
    return isGap(text) || numberWithEitherMark(text).has_value();
  };
  if (llvm::all_of(cells, isValue))
    return "";
  for (const char *split : {";", " ", ","})
    if (llvm::all_of(cells, [&](llvm::StringRef cell) {
          return llvm::all_of(piecesOf(cell, split), isValue);
        }))
      return split;
  return "";
}

/// A header has no numbers, unless it numbers the columns as pandas does.
bool looksLikeRow(const Texts &fields) {
  const size_t first = fields.front().empty() ? 1 : 0;
  bool countsUp = fields.size() > first + 2;
  for (size_t field = first; field < fields.size(); ++field)
    countsUp &= fields[field] == std::to_string(field - first);
  return !countsUp && llvm::any_of(fields, [](const std::string &field) {
    return numberWithEitherMark(field).has_value();
  });
}

class Surveyor {
public:
  explicit Surveyor(const std::string &path) : path_(path), survey_{.spec = guessFormat(path)} {}

  FileSurvey run() {
    if (ir::hasFields(survey_.spec.format))
      readFields();
    else
      readWords();
    if (survey_.rows == 0)
      throw badInput(path_, "there are no rows in this file").fix("name a file with rows of data");
    for (auto [column, tally] : llvm::zip_equal(survey_.columns, tallies_))
      column.hasGaps |= tally.rows < survey_.rows;
    const auto names = llvm::to_vector(llvm::map_range(survey_.columns, nameOfColumn));
    std::erase_if(survey_.columns, [&](const ColumnSurvey &column) {
      return column.name.empty() || !llvm::json::isUTF8(column.name) ||
             (ir::hasFields(survey_.spec.format) && llvm::count(names, column.name) > 1);
    });
    return std::move(survey_);
  }

private:
  static constexpr size_t kMostBytes = size_t{64} << 20, kMostColumns = 100'000;

  struct Tally {
    int64_t inRow = 0; ///< Values in the current row.
    int64_t rows = 0;  ///< Rows with a value.
  };

  static std::string nameOfColumn(const ColumnSurvey &column) { return column.name; }

  size_t addColumn(std::string name) {
    if (tallies_.size() == kMostColumns)
      throw badInput(path_, "this file has more than {} columns", kMostColumns)
          .fix("write its job by hand, from what `shardc init` prints without --data");
    survey_.columns.push_back({.name = std::move(name)});
    tallies_.emplace_back();
    return tallies_.size() - 1;
  }

  void addValue(size_t index, std::string_view text) {
    ColumnSurvey &column = survey_.columns[index];
    if (tallies_[index].inRow++ == 0)
      touched_.push_back(index);
    if (isGap(text)) {
      column.hasGaps = true;
      return;
    }
    if (column.texts.size() < 3)
      ++column.texts[std::string(withoutZeroFraction(text, DecimalMark::Point))];
    const std::optional<double> number = numberWithEitherMark(text);
    column.isNumeric &= number.has_value();
    column.isWhole &= number && *number == std::trunc(*number);
    column.least = std::min(column.least, number.value_or(column.least));
    column.most = std::max(column.most, number.value_or(column.most));
  }

  /// False once enough has been read.
  bool endRow(std::string_view text) {
    for (const size_t index : touched_) {
      ColumnSurvey &column = survey_.columns[index];
      const int64_t length = std::exchange(tallies_[index].inRow, 0);
      column.shortest = std::min(column.shortest, length);
      column.longest = std::max(column.longest, length);
      ++tallies_[index].rows;
    }
    touched_.clear();
    ++survey_.rows;
    bytes_ += text.size();
    survey_.isWholeFile = bytes_ < kMostBytes;
    return survey_.isWholeFile;
  }

  /// Calls `visit(text, fields)` for the rows that have all columns, for as long as it gives true.
  template <typename Visit>
  void forEachRow(const CsvLayout &layout, bool hasHeader, const Visit &visit) const {
    RecordReader records(path_, std::string(1, layout.separator));
    bool hasBegun = false;
    while (const std::optional<Record> record = records.next()) {
      const bool isFirst = record->text == layout.header;
      hasBegun |= isFirst;
      if (!hasBegun || (isFirst && hasHeader))
        continue;
      const std::optional<Texts> fields = splitFields(record->text, layout.separator);
      if (fields && fields->size() == layout.width && !visit(record->text, *fields))
        return;
    }
  }

  Texts nameFields(const CsvLayout &layout, const Texts &first) {
    if (survey_.spec.format == DataFormat::Criteo)
      return ir::criteo::defaultColumns();
    if (!looksLikeRow(first))
      return first;
    for (size_t field = 1; field <= layout.width; ++field)
      survey_.spec.columns.push_back(fmt::format("column_{}", field));
    return survey_.spec.columns;
  }

  void readFields() {
    // With no columns to look for, any first line is taken for the header.
    CsvLayout layout = readCsvLayout(
        path_, {.onBadRow = ir::OnBadRow::Skip, .separator = survey_.spec.separator}, {});
    if (layout.header.empty())
      return;
    const Texts first = *splitFields(layout.header, layout.separator);
    if (survey_.spec.format == DataFormat::Criteo)
      layout.width = ir::criteo::kFields;
    Texts names = nameFields(layout, first);
    const bool hasHeader = names == first;
    names.resize(layout.width);

    constexpr size_t kRowsForSplits = 1000;
    std::vector<Texts> cells(layout.width);
    forEachRow(layout, hasHeader, [&](std::string_view, const Texts &fields) {
      for (auto [column, field] : llvm::zip_equal(cells, fields))
        column.push_back(field);
      return cells.front().size() < kRowsForSplits;
    });
    for (const auto [name, column] : llvm::zip_equal(names, cells))
      survey_.columns[addColumn(name)].split = findSplit(column);
    // Criteo's ids are text, even where they look like numbers or are all empty.
    if (survey_.spec.format == DataFormat::Criteo)
      for (ColumnSurvey &id : std::span(survey_.columns).last(ir::criteo::kIds))
        id.isNumeric = id.isWhole = false;
    forEachRow(layout, hasHeader, [&](std::string_view text, const Texts &fields) {
      for (const auto [index, field] : llvm::enumerate(fields))
        addCell(index, field);
      return endRow(text);
    });
  }

  void addCell(size_t index, const std::string &cell) {
    if (const std::string &split = survey_.columns[index].split; split.empty())
      addValue(index, cell);
    else
      for (const llvm::StringRef piece : piecesOf(cell, split))
        addValue(index, piece);
  }

  void addNamed(std::string_view name, std::string_view text) {
    const auto [found, isNew] = byName_.try_emplace(name, tallies_.size());
    if (isNew)
      addColumn(std::string(name));
    addValue(found->second, text);
  }

  void addLibsvmRow(std::string_view line) {
    const std::string_view label = takeWord(line);
    addNamed(ir::libsvm::kLabel, label.substr(label.starts_with('+') ? 1 : 0));
    for (auto word = takeWord(line); !word.empty(); word = takeWord(line))
      if (const auto pair = splitSlotWord(word, ir::SlotOrder::SlotValue);
          pair && pair->slot != ir::libsvm::kQuery) {
        addNamed(ir::libsvm::kIndices, pair->slot);
        addNamed(ir::libsvm::kValues, pair->value);
      }
  }

  void addCountedRow(std::string_view line) {
    for (const auto [slot, values] : llvm::enumerate(countedSlots(line)))
      for (const std::string_view value : values)
        addNamed(fmt::format("slot_{}", slot + 1), value);
  }

  void addSlotsRow(std::string_view line) {
    const ir::SlotOrder order = survey_.spec.slotOrder.value_or(ir::SlotOrder::SlotValue);
    for (auto word = takeWord(line); !word.empty(); word = takeWord(line))
      if (const std::optional<SlotValue> pair = splitSlotWord(word, order))
        addNamed(pair->slot, pair->value);
  }

  void readWords() {
    ir::DataSpec &spec = survey_.spec;
    RecordReader records(path_, "");
    while (const std::optional<Record> record = records.next()) {
      if (spec.format == DataFormat::Slots)
        addSlotsRow(record->text);
      else if (spec.format == DataFormat::Multislot)
        addCountedRow(record->text);
      else if (isLibsvmComment(record->text))
        continue;
      else
        addLibsvmRow(record->text.substr(0, record->text.find('#')));
      if (!endRow(record->text))
        break;
    }
    for (const ColumnSurvey &column : survey_.columns) {
      if (spec.format == DataFormat::Multislot)
        spec.columns.push_back(column.name);
      if (spec.format == DataFormat::Libsvm && column.name == ir::libsvm::kIndices &&
          column.least == 0)
        spec.firstIndex = 0;
    }
  }

  const std::string &path_;
  FileSurvey survey_;
  std::vector<Tally> tallies_;
  /// The columns with a value in the current row.
  std::vector<size_t> touched_;
  llvm::StringMap<size_t> byName_;
  size_t bytes_ = 0;
};

} // namespace

FileSurvey surveyFile(const std::string &path) { return Surveyor(path).run(); }

} // namespace shardc::runtime

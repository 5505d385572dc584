#include "runtime/data/survey.h"

#include "ir/core/data_formats.h"
#include "ir/support/error.h"
#include "runtime/data/odd_rows.h"
#include "runtime/data/text/csv_fields.h"
#include "runtime/data/text/format_guess.h"
#include "runtime/data/text/record_reader.h"
#include "runtime/data/text/slot_lines.h"
#include "runtime/data/typed_survey.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/JSON.h>

#include <span>
#include <utility>

namespace shardc::runtime {
namespace {

using ir::DataFormat;
using Texts = std::vector<std::string>;

constexpr int64_t kTopRows = 1000;

bool isNumberText(std::string_view text) {
  return parseNumber(text, DecimalMark::Point) || parseNumber(text, DecimalMark::Comma) ||
         parseBoolean(text);
}

/// Whether the first line is a header, given the columns below it.
bool isHeaderOf(const Texts &first, const std::vector<ColumnSurvey> &below) {
  // Pandas numbers the columns that have no names.
  const size_t start = first.front().empty() ? 1 : 0;
  bool countsUp = first.size() > start + 2;
  for (size_t field = start; field < first.size(); ++field)
    countsUp &= first[field] == std::to_string(field - start);
  bool namesNumbers = false, hasValue = false;
  for (const auto [field, column] : llvm::zip(first, below)) {
    const bool isWord = !field.empty() && llvm::isAlpha(field.front()) && !meansNoValue(field);
    namesNumbers |= isWord && !isNumberText(field) && column.isNumeric && !column.texts.empty();
    hasValue |= isNumberText(field) || column.texts.contains(field);
  }
  return countsUp || namesNumbers || !hasValue;
}

class Surveyor {
public:
  Surveyor(const std::string &path, ir::DataSpec spec)
      : path_(path), survey_{.spec = std::move(spec)} {}

  FileSurvey run() {
    if (ir::hasFields(survey_.spec.format))
      readFields();
    else
      readWords();
    return std::move(survey_);
  }

private:
  static constexpr size_t kMostBytes = size_t{1} << 30, kMostColumns = 100'000;

  void addColumn(std::string name, std::string split = "") {
    if (tallies_.size() == kMostColumns)
      throw badInput(path_, "this file has more than {} columns", kMostColumns)
          .fix("write its job by hand, from what `shardc init` prints without --data");
    tallies_.emplace_back(std::move(name), std::move(split));
  }

  /// False once enough has been read.
  bool endRow(size_t bytes) {
    ++survey_.rows;
    bytes_ += bytes;
    return bytes_ < kMostBytes;
  }

  void finishColumns() {
    survey_.columns.clear();
    for (const ColumnTally &tally : tallies_)
      survey_.columns.push_back(tally.finish(survey_.rows));
  }

  /// Surveys the complete rows again, with the list separators that the last pass found. Returns
  /// whether those were the right ones.
  bool passOver(const CsvLayout &layout, const Texts &names, bool hasHeader, int64_t mostRows) {
    Texts splits(names.size());
    std::ranges::transform(tallies_, splits.begin(), &ColumnTally::splitFound);
    tallies_.clear();
    for (const auto [name, split] : llvm::zip_equal(names, splits))
      addColumn(name, split);
    survey_.rows = 0;
    bytes_ = 0;

    RecordReader records(path_, layout.dialect());
    bool hasBegun = false;
    while (const std::optional<Record> record = records.next()) {
      const bool isFirst = record->text == layout.header;
      hasBegun |= isFirst;
      if (!hasBegun || (isFirst && hasHeader))
        continue;
      const std::optional<Texts> fields = splitFields(record->text, layout.dialect());
      const size_t bytes = record->text.size();
      if (!fields || fields->size() != layout.width ||
          (looksLikeTotals(record->text, layout.separator) && records.onlyBlanksFollow()))
        continue;
      for (auto [tally, field] : llvm::zip_equal(tallies_, *fields)) {
        tally.addCell(field);
        tally.endRow();
      }
      if (!endRow(bytes) || survey_.rows == mostRows)
        break;
    }
    finishColumns();
    return std::ranges::equal(splits, tallies_, {}, {}, &ColumnTally::splitFound);
  }

  void readFields() {
    ir::DataSpec &spec = survey_.spec;
    const bool isCriteo = spec.format == DataFormat::Criteo;
    // With no columns to look for, any first line is taken for the header.
    CsvLayout layout = readCsvLayout(path_,
                                     {.onBadRow = ir::OnBadRow::Skip,
                                      .separator = spec.separator,
                                      .quote = spec.quote,
                                      .escape = spec.escape},
                                     {});
    if (layout.header.empty())
      return;
    Texts names =
        isCriteo ? ir::criteo::defaultColumns() : *splitFields(layout.header, layout.dialect());
    if (isCriteo)
      layout.width = ir::criteo::kFields;
    names.resize(layout.width);
    if (!passOver(layout, names, !isCriteo, kTopRows))
      passOver(layout, names, !isCriteo, kTopRows);
    const bool hasHeader = !isCriteo && isHeaderOf(names, survey_.columns);
    if (!hasHeader && !isCriteo) {
      for (const auto [index, name] : llvm::enumerate(names))
        name = fmt::format("column_{}", index + 1);
      spec.columns = names;
    }
    // A column's first list of several values may come late.
    if (!passOver(layout, names, hasHeader, -1))
      passOver(layout, names, hasHeader, -1);
    // Criteo's ids are text, even where they look like numbers or are all empty.
    if (isCriteo)
      for (ColumnSurvey &id : std::span(survey_.columns).last(ir::criteo::kIds))
        id.isNumeric = id.isWhole = false;
  }

  void addNamed(std::string_view name, std::string_view text) {
    const auto [found, isNew] = byName_.try_emplace(name, tallies_.size());
    if (isNew)
      addColumn(std::string(name));
    ColumnTally &tally = tallies_[found->second];
    if (!tally.hasValueInRow())
      touched_.push_back(found->second);
    tally.addValue(text);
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
      for (const size_t index : touched_)
        tallies_[index].endRow();
      touched_.clear();
      if (!endRow(record->text.size()))
        break;
    }
    finishColumns();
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
  std::vector<ColumnTally> tallies_;
  /// In a format with slots, the columns that have a value in the current row.
  std::vector<size_t> touched_;
  llvm::StringMap<size_t> byName_;
  size_t bytes_ = 0;
};

} // namespace

static FileSurvey surveyAnyFormat(const std::vector<std::string> &paths) {
  if (PinnedFile first(paths.front()); isColumnar(first.kind()))
    return surveyColumnar(paths);
  ir::DataSpec spec = guessFormat(paths.front());
  return spec.format == DataFormat::Jsonl ? surveyJsonLines(paths)
                                          : Surveyor(paths.front(), std::move(spec)).run();
}

FileSurvey surveyFiles(std::vector<std::string> paths) {
  paths.erase(paths.begin(),
              std::find_if(paths.begin(), paths.end() - 1,
                           [](const std::string &path) { return PinnedFile(path).size() > 0; }));
  FileSurvey survey = surveyAnyFormat(paths);
  if (survey.rows == 0)
    throw badInput(paths.front(), "there are no rows in this file")
        .fix("name a file with rows of data");
  llvm::StringMap<int> uses;
  for (const ColumnSurvey &column : survey.columns)
    ++uses[column.name];
  std::erase_if(survey.columns, [&](const ColumnSurvey &column) {
    return column.name.empty() || !llvm::json::isUTF8(column.name) || uses[column.name] > 1;
  });
  return survey;
}

} // namespace shardc::runtime

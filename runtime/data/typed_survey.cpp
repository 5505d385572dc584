#include "runtime/data/typed_survey.h"

#include "runtime/data/arrow/columnar_file.h"
#include "runtime/data/cell_stream.h"
#include "runtime/data/files/file_patterns.h"
#include "runtime/data/layouts.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::runtime {
namespace {

struct TypedColumn {
  std::string name;
  bool isList = false, isText = false;
};

/// A dataset that wants each of the columns, and those of the first file's `key=value` folders.
Dataset datasetOf(const std::vector<std::string> &paths, ir::DataFormat format,
                  std::vector<TypedColumn> &columns) {
  for (const PartitionColumn &folder : partitionColumnsOf(paths.front()))
    if (llvm::none_of(columns, [&](const TypedColumn &own) { return own.name == folder.name; }))
      columns.push_back({.name = folder.name});
  llvm::StringMap<int> uses;
  for (const TypedColumn &column : columns)
    ++uses[column.name];
  std::erase_if(columns, [&](const TypedColumn &column) { return uses[column.name] > 1; });

  Dataset dataset{.spec = {.format = format}, .files = paths};
  for (const std::string &path : paths)
    dataset.pins.push_back(PinnedFile(path).pin(/*mostChecked=*/0));
  for (const TypedColumn &column : columns)
    dataset.wanted.push_back({.name = column.name,
                              .input = column.name,
                              .place = paths.front(),
                              .takesList = column.isList,
                              .hasMissing = true});
  readLayouts(dataset);
  return dataset;
}

/// Gives the number of values.
int64_t tallyRow(const CellLists &cells, std::vector<ColumnTally> &tallies) {
  int64_t values = 0;
  for (size_t column = 0; column < tallies.size(); ++column) {
    ColumnTally &tally = tallies[column];
    cells.forEach(column, [&](std::string_view cell) {
      if (cells.isList(column))
        tally.addValue(cell);
      else
        tally.addCell(cell);
      ++values;
    });
    tally.endRow();
  }
  return values + 1;
}

/// A bad row is left for a run to report.
int64_t tallyRows(const Dataset &dataset, std::vector<ColumnTally> &tallies, int64_t mostValues) {
  const FileSet files(dataset);
  RowStream stream(files);
  RowCells cells(dataset);
  int64_t rows = 0;
  for (RowBuffer buffer; mostValues > 0 && stream.read(buffer, 1) > 0; buffer.clear())
    try {
      const Row &row = buffer.rows().front();
      mostValues -= tallyRow(cells.of(row, buffer.textOf(row)), tallies);
      ++rows;
    } catch (const Error &) {
      --mostValues;
    }
  return rows;
}

FileSurvey surveyTyped(const std::vector<std::string> &paths, ir::DataFormat format,
                       std::vector<TypedColumn> columns) {
  constexpr int64_t kTopValues = 100'000, kMostValues = 100'000'000;
  const Dataset dataset = datasetOf(paths, format, columns);
  FileSurvey survey{.spec = dataset.spec};
  std::vector<ColumnTally> tallies(columns.size(), ColumnTally(""));
  // The first pass finds the lists that are written as text.
  for (const int64_t mostValues : {kTopValues, kMostValues}) {
    for (auto [tally, column] : llvm::zip_equal(tallies, columns))
      tally = ColumnTally(column.name, tally.splitFound());
    survey.rows = tallyRows(dataset, tallies, mostValues);
  }
  for (const auto [tally, column] : llvm::zip_equal(tallies, columns)) {
    ColumnSurvey &found = survey.columns.emplace_back(tally.finish(survey.rows));
    found.hasListType = column.isList;
    // The writer has said that "00123" is no number.
    if (column.isText && found.split.empty())
      found.isNumeric = found.isWhole = false;
  }
  return survey;
}

} // namespace

FileSurvey surveyColumnar(const std::vector<std::string> &paths) {
  using columnar::Type;
  const ColumnarFile first(paths.front());
  std::vector<TypedColumn> columns;
  // A time is seldom a feature as it stands, and pandas' index never.
  for (const columnar::Column &column : first.columns())
    if (!llvm::is_contained({Type::Unsupported, Type::Timestamp, Type::Date}, column.type) &&
        !column.name.starts_with("__index_level_"))
      columns.push_back(
          {.name = column.name,
           .isList = column.isList,
           .isText = llvm::is_contained({Type::Text, Type::Bytes, Type::Uuid}, column.type)});
  FileSurvey survey = surveyTyped(paths, ir::DataFormat::Csv, std::move(columns));
  survey.isColumnar = true;
  return survey;
}

FileSurvey surveyJsonLines(const std::vector<std::string> &paths) {
  constexpr int64_t kTopLines = 10'000;
  std::vector<TypedColumn> columns;
  for (const JsonKey &key : readJsonKeys(
           paths.front(), nullptr, [](const auto &, int64_t lines) { return lines == kTopLines; }))
    if (key.type != JsonType::Object)
      columns.push_back({.name = key.name,
                         .isList = key.type == JsonType::List,
                         .isText = key.type == JsonType::Text});
  return surveyTyped(paths, ir::DataFormat::Jsonl, std::move(columns));
}

} // namespace shardc::runtime

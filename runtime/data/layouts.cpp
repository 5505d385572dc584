#include "runtime/data/layouts.h"

#include "ir/core/data_formats.h"
#include "ir/support/text.h"
#include "runtime/data/arrow/schema_match.h"
#include "runtime/data/slot_files.h"
#include "runtime/data/text/csv_header.h"
#include "runtime/data/text/json_lines.h"
#include "runtime/data/text/record_reader.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::runtime {

static void refuseJsonLines(const std::string &path, const FilePin &pin) {
  RecordReader records(path, CsvDialect{.quote = '\0'}, &pin);
  if (const std::optional<Record> first = records.next(); first && looksLikeJson(first->text))
    throw badInput(fmt::format("{}:{}", path, first->line),
                   "this file is JSON Lines, which is not the job's format")
        .fix("set format = \"jsonl\" under [data]");
}

static CsvLayout readOwnColumns(const Dataset &dataset, size_t file,
                                const std::vector<WantedColumn> &wanted) {
  const std::string &path = dataset.files[file];
  if (dataset.spec.format == ir::DataFormat::Jsonl)
    return readJsonLayout(path, wanted, &dataset.pins[file]);
  try {
    return readCsvLayout(path, dataset.spec, wanted, &dataset.pins[file]);
  } catch (const Error &) {
    refuseJsonLines(path, dataset.pins[file]);
    throw;
  }
}

/// A `key=value` folder gives a column only to a file that lacks it.
static CsvLayout readTabularLayout(const Dataset &dataset, size_t file) {
  const std::vector<std::optional<std::string>> cells =
      partitionCellsOf(dataset.files[file], dataset.wanted);
  std::vector<WantedColumn> own;
  std::vector<size_t> indexOfOwn;
  for (const auto [index, column, cell] : llvm::enumerate(dataset.wanted, cells))
    if (!cell) {
      own.push_back(column);
      indexOfOwn.push_back(index);
    }
  CsvLayout layout = readOwnColumns(dataset, file, own);
  if (own.size() == cells.size() || layout.firstLine == 0)
    return layout;

  for (size_t &column : layout.scalars)
    column = indexOfOwn[column];
  std::vector<size_t> fieldOf(cells.size(), kNoField);
  for (const auto [index, field] : llvm::zip(indexOfOwn, layout.fieldOf))
    fieldOf[index] = field;
  const std::vector<std::vector<size_t>> matches = matchColumns(
      layout.header.empty() ? dataset.spec.columns : *splitFields(layout.header, layout.dialect()),
      dataset.wanted);
  for (const auto [index, cell, found] : llvm::enumerate(cells, matches))
    if (cell && found.empty())
      layout.partitionCells.emplace_back(index, *cell);
    else if (cell)
      fieldOf[index] = found.front();
  layout.fieldOf = std::move(fieldOf);
  return layout;
}

static CsvLayout readColumnarLayout(const Dataset &dataset, size_t file, SchemaAgreement &schemas) {
  if (dataset.spec.format == ir::DataFormat::Libsvm)
    throw badInput(dataset.files[file], "this is a Parquet or Arrow file, but the job reads libsvm")
        .fix("remove `format` under [data], and name each input's columns");
  const ColumnarFile columnar(dataset.files[file], &dataset.pins[file]);
  if (!columnar.mayHaveRows())
    return {};
  schemas.add(columnar);
  return {.firstLine = 1};
}

void readLayouts(Dataset &dataset) {
  dataset.kinds.clear();
  dataset.layouts.clear();
  SchemaAgreement schemas(dataset.wanted);
  for (size_t file = 0; file < dataset.files.size(); ++file) {
    const PinnedFile stored(dataset.files[file], &dataset.pins[file]);
    if (isColumnar(dataset.kinds.emplace_back(stored.kind())))
      dataset.layouts.push_back(readColumnarLayout(dataset, file, schemas));
    else if (ir::hasSlots(dataset.spec.format))
      dataset.layouts.push_back(readSlotLayout(dataset, file));
    else
      dataset.layouts.push_back(readTabularLayout(dataset, file));
  }
  const bool hasColumnar = llvm::any_of(dataset.kinds, isColumnar);
  for (size_t file = 0; file < dataset.files.size() && hasColumnar; ++file)
    if (dataset.pins[file].bytes == 0)
      throw badInput(dataset.files[file],
                     "this file is empty, which a whole Parquet or Arrow file never is")
          .fix("copy or write it again, or remove it");
  if (llvm::all_of(dataset.layouts, [](const CsvLayout &layout) { return layout.firstLine == 0; }))
    throw badInput("", "there are no rows in {}", quotedList(dataset.files, "or"))
        .fix("name at least one file that has a row of data");
}

} // namespace shardc::runtime

#include "runtime/data/kept_reader.h"

#include "ir/core/data_formats.h"
#include "ir/support/json.h"
#include "runtime/data/arrow/schema_match.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FormatVariadic.h>

namespace shardc::runtime {

static std::string printedList(llvm::ArrayRef<std::string> values, bool isOfTexts) {
  std::vector<std::string> items;
  for (const std::string &value : values)
    if (isOfTexts)
      items.push_back(llvm::formatv("{0}", llvm::json::Value(jsonText(value))).str());
    else
      items.push_back(value.empty() ? "null" : value);
  return fmt::format("[{}]", fmt::join(items, ", "));
}

static bool holdsText(const columnar::CopiedCell &cell) {
  return llvm::any_of(cell.values, [](const std::string &value) {
    return !value.empty() && !parseNumber(value, DecimalMark::Point);
  });
}

std::string KeptColumn::textOf(size_t row) const {
  const columnar::CopiedCell &cell = cells[row];
  if (cell.isList)
    return printedList(cell.values, type.type == columnar::Type::Text || holdsText(cell));
  if (cell.values.empty())
    return "";
  const std::string &text = cell.values.front();
  const bool isBinary = type.type == columnar::Type::Bytes && !llvm::json::isUTF8(text);
  return isBinary ? llvm::toHex(text, /*LowerCase=*/true) : text;
}

static size_t firstKeptColumn(const Dataset &dataset) {
  return dataset.wanted.size() - dataset.kept.size();
}

static std::vector<bool> allButKept(const Dataset &dataset) {
  std::vector<bool> isUnneeded(firstKeptColumn(dataset), true);
  isUnneeded.resize(dataset.wanted.size(), false);
  return isUnneeded;
}

/// For each kept column, the type on which all files agree, if they do.
static std::vector<std::optional<columnar::Column>> commonTypes(const Dataset &dataset) {
  std::vector<std::optional<columnar::Column>> types(dataset.kept.size());
  std::vector<bool> differs(types.size());
  for (size_t index = 0; index < dataset.files.size() && !types.empty(); ++index) {
    if (dataset.layouts[index].firstLine == 0)
      continue;
    if (!isColumnar(dataset.kinds[index]))
      return decltype(types)(types.size());
    const ColumnarFile file(dataset.files[index], &dataset.pins[index]);
    const std::vector<ColumnSource> sources = matchSchema(file, dataset.wanted);
    for (size_t kept = 0; kept < types.size(); ++kept) {
      const int *const source = std::get_if<int>(&sources[firstKeptColumn(dataset) + kept]);
      const columnar::Column *const column = source ? &file.columns()[*source] : nullptr;
      if (column != nullptr && column->type == columnar::Type::Null)
        continue;
      differs[kept] = differs[kept] || column == nullptr ||
                      (types[kept] && types[kept]->typeName != column->typeName);
      types[kept] = differs[kept] ? std::nullopt : std::optional(*column);
    }
  }
  return types;
}

KeptReader::KeptReader(const Dataset &dataset, bool tracksEveryRow)
    : dataset_(dataset), files_(dataset),
      rows_(files_, {.tracksEveryRow = tracksEveryRow, .isUnneeded = allButKept(dataset)}),
      cells_(dataset) {
  for (const auto [name, type] : llvm::zip_equal(dataset.kept, commonTypes(dataset))) {
    columns_.push_back({.name = name});
    if (type)
      columns_.back().type = *type;
  }
}

void KeptReader::addRow(const Row &row, std::string_view text) {
  const CsvLayout &layout = dataset_.layouts[row.file];
  const CellLists &cells = cells_.of(row, text);
  std::vector<std::string> fields;
  if (!isColumnar(dataset_.kinds[row.file]) && ir::hasFields(dataset_.spec.format)) {
    CsvDialect dialect = layout.dialect();
    dialect.isVerbatim = true;
    fields = splitFields(text, dialect).value_or(fields);
  }
  for (const auto [index, column] : llvm::enumerate(columns_)) {
    const size_t wanted = firstKeptColumn(dataset_) + index;
    columnar::CopiedCell &cell = column.cells.emplace_back();
    if (!fields.empty() && layout.fieldOf[wanted] < fields.size())
      cell.values = {fields[layout.fieldOf[wanted]]};
    else
      cells.forEach(wanted, [&](std::string_view value) { cell.values.emplace_back(value); });
    cell.isList = column.type.isList;
    if (!cell.isList && (cells.isList(wanted) || cell.values.size() > 1))
      cell.values = {printedList(cell.values, holdsText(cell))};
  }
}

const std::vector<KeptColumn> &KeptReader::read(std::span<const int64_t> positions) {
  if (columns_.empty())
    return columns_;
  for (KeptColumn &column : columns_)
    column.cells.clear();
  for (const int64_t position : positions) {
    buffer_.clear();
    if (position > rows_.row())
      rows_.goTo({.first = position});
    if (rows_.read(buffer_, 1) != 1)
      throw lostRows(dataset_);
    const Row &row = buffer_.rows().front();
    addRow(row, buffer_.textOf(row));
  }
  return columns_;
}

} // namespace shardc::runtime

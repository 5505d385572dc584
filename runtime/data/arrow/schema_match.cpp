#include "runtime/data/arrow/schema_match.h"

#include "ir/support/text.h"
#include "runtime/data/text/csv_header.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::runtime {

using columnar::Type;

static void checkSuits(const std::string &place, const columnar::Column &column,
                       const WantedColumn &wanted) {
  if (column.type == Type::Unsupported)
    throw badInput(place, "column '{}' has the type {}, which shardc does not read", column.name,
                   excerpt(column.typeName))
        .note(wanted.place, wanted.whoReads())
        .fix("save what the model reads as columns of numbers, texts, times or lists of them");
  if (column.isList && !wanted.takesList)
    throw listForOneValue(place, wanted);
}

std::vector<ColumnSource> matchSchema(const ColumnarFile &file,
                                      const std::vector<WantedColumn> &wanted) {
  const std::string place = file.path() + ":1";
  std::vector<std::string> names;
  for (const columnar::Column &column : file.columns())
    names.push_back(column.name);
  const std::vector<std::optional<std::string>> cells = partitionCellsOf(file.path(), wanted);
  const std::vector<std::vector<size_t>> matches = matchColumns(names, wanted);
  std::vector<ColumnSource> sources;
  for (const auto [column, found, cell] : llvm::zip_equal(wanted, matches, cells)) {
    if (found.size() > 1)
      throw badInput(place, "this file has column '{}' twice", column.name)
          .fix("rename or remove one of them");
    if (found.empty() && !cell)
      throw badInput(place, "this file has no column '{}'", column.name)
          .note(column.place, column.whoReads())
          .fix(suggest(column.name, names));
    if (found.empty()) {
      sources.emplace_back(*cell);
      continue;
    }
    checkSuits(place, file.columns()[found.front()], column);
    sources.emplace_back(static_cast<int>(found.front()));
  }
  return sources;
}

static Type kindOfValues(Type type) {
  const bool isNumber =
      llvm::is_contained({Type::Unsigned, Type::Float, Type::Double, Type::Decimal}, type);
  if (isNumber)
    return Type::Integer;
  return type == Type::Bytes || type == Type::Uuid ? Type::Text : type;
}

void SchemaAgreement::add(const ColumnarFile &file) {
  const std::vector<ColumnSource> sources = matchSchema(file, wanted_);
  for (auto [source, first] : llvm::zip_equal(sources, first_)) {
    const int *const index = std::get_if<int>(&source);
    if (index == nullptr || file.columns()[*index].type == Type::Null)
      continue;
    const columnar::Column &column = file.columns()[*index];
    if (!first)
      first = {.path = file.path(), .column = column};
    if (column.isList != first->column.isList ||
        kindOfValues(column.type) != kindOfValues(first->column.type))
      throw badInput(file.path() + ":1",
                     "column '{}' has the type {} here, unlike in the files before", column.name,
                     excerpt(column.typeName))
          .note(first->path,
                fmt::format("it has the type {} here", excerpt(first->column.typeName)))
          .fix("write all parts with one schema");
  }
}

} // namespace shardc::runtime

#include "runtime/data/text/csv_header.h"

#include "ir/support/error.h"
#include "ir/support/text.h"
#include "runtime/data/files/file_patterns.h"
#include "runtime/data/text/csv_fields.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/Support/JSON.h>

#include <algorithm>

namespace shardc::runtime {

namespace {

/// Finds the indices of a name in a list of column names.
class ColumnIndex {
public:
  explicit ColumnIndex(const std::vector<std::string> &names) {
    for (const auto [index, name] : llvm::enumerate(names)) {
      exact_[name].push_back(index);
      loose_[llvm::StringRef(name).lower()].push_back(index);
    }
  }

  /// Letter case counts only where some name matches exactly.
  llvm::ArrayRef<size_t> matches(llvm::StringRef name) const {
    if (const auto found = exact_.find(name); found != exact_.end())
      return found->second;
    const auto found = loose_.find(name.lower());
    return found == loose_.end() ? llvm::ArrayRef<size_t>() : found->second;
  }

private:
  llvm::StringMap<llvm::SmallVector<size_t, 1>> exact_, loose_;
};

} // namespace

static bool isNumber(const std::string &text) {
  return parseNumber(text, DecimalMark::Point).has_value();
}

size_t countWanted(const std::vector<std::string> &names, const std::vector<WantedColumn> &wanted) {
  const ColumnIndex index(names);
  return std::ranges::count_if(
      wanted, [&](const WantedColumn &column) { return !index.matches(column.name).empty(); });
}

std::vector<std::vector<size_t>> matchColumns(const std::vector<std::string> &names,
                                              const std::vector<WantedColumn> &wanted) {
  const ColumnIndex index(names);
  std::vector<std::vector<size_t>> matches;
  matches.reserve(wanted.size());
  for (const WantedColumn &column : wanted)
    matches.push_back(index.matches(column.name).vec());
  return matches;
}

std::vector<std::optional<std::string>> partitionCellsOf(const std::string &path,
                                                         const std::vector<WantedColumn> &wanted) {
  const std::vector<PartitionColumn> columns = partitionColumnsOf(path);
  std::vector<std::string> names(columns.size());
  std::ranges::transform(columns, names.begin(), &PartitionColumn::name);
  std::vector<std::optional<std::string>> cells;
  for (const std::vector<size_t> &found : matchColumns(names, wanted))
    cells.push_back(found.empty()
                        ? std::nullopt
                        : std::optional(std::string(trimmed(columns[found.front()].value))));
  return cells;
}

bool looksLikeHeader(const std::vector<std::string> &fields,
                     const std::vector<std::string> &columns,
                     const std::vector<WantedColumn> &wanted) {
  const ColumnIndex index(columns);
  size_t known = 0, unknown = 0;
  for (const std::string &field : fields) {
    if (!index.matches(field).empty())
      ++known;
    else if (isNumber(field))
      return false;
    else if (!field.empty())
      ++unknown;
  }
  const bool couldBeRow = fields.size() == columns.size();
  return known > unknown ||
         (known > 0 && !couldBeRow && countWanted(fields, wanted) == wanted.size());
}

static Error missingColumn(const std::vector<std::string> &names, const WantedColumn &column,
                           const std::string &place) {
  const Error error = badInput(place, "the header has no column '{}'", column.name)
                          .note(column.place, column.whoReads());
  if (std::ranges::any_of(names, isNumber))
    return error.fix("this line looks like a row: add a header, or list the file's columns under "
                     "[data] as columns = [...]");
  if (!std::ranges::all_of(names, [](const std::string &name) { return llvm::json::isUTF8(name); }))
    return error.fix("save the file as UTF-8: this line is in another encoding");
  if (names.size() == 1 && names[0].find(' ') != std::string::npos)
    return error.fix(fmt::format("separate the fields with commas, or set `separator` under "
                                 "[data]: {} reads as one name",
                                 excerpt(names[0])));
  return error.fix(suggest(column.name, names));
}

std::vector<size_t> findInHeader(const std::vector<std::string> &names,
                                 const std::vector<WantedColumn> &wanted,
                                 const std::string &place) {
  const ColumnIndex index(names);
  std::vector<size_t> fields;
  for (const WantedColumn &column : wanted) {
    const llvm::ArrayRef<size_t> found = index.matches(column.name);
    if (found.empty())
      throw missingColumn(names, column, place);
    if (found.size() > 1)
      throw badInput(place, "the header has column '{}' twice, as fields {} and {}", column.name,
                     found[0] + 1, found[1] + 1)
          .fix("rename or remove one of them");
    fields.push_back(found[0]);
  }
  return fields;
}

std::vector<size_t> findInColumns(const std::vector<std::string> &columns,
                                  const std::vector<WantedColumn> &wanted) {
  const ColumnIndex index(columns);
  std::vector<size_t> fields;
  for (const WantedColumn &column : wanted) {
    const llvm::ArrayRef<size_t> found = index.matches(column.name);
    if (found.size() != 1 && column.isVerbatim)
      throw badInput(column.place, "column '{}' is not in data.columns", column.name)
          .fix(suggest(column.name, columns));
    if (found.size() != 1)
      throw badInput(column.place, "input '{}' reads column '{}', which is not in data.columns",
                     column.input, column.name)
          .fix(suggest(column.name, columns));
    fields.push_back(found[0]);
  }
  return fields;
}

} // namespace shardc::runtime

#include "runtime/data/odd_rows.h"

#include "ir/core/data_formats.h"

#include <llvm/ADT/StringExtras.h>

namespace shardc::runtime {

bool looksLikeTotals(std::string_view row, char separator) {
  // Every row comes here, and most start with a digit.
  if (row.empty() || llvm::isDigit(row.front()))
    return false;
  llvm::StringRef rest = llvm::StringRef(row).drop_while(
      [&](char c) { return c == separator || c == '"' || c == ' '; });
  if (rest.empty() || !llvm::is_contained({'g', 's', 't'}, llvm::toLower(rest.front())))
    return false;
  if (!rest.consume_front_insensitive("grand "))
    rest.consume_front_insensitive("sub");
  if (!rest.consume_front_insensitive("total") && !rest.consume_front_insensitive("sum"))
    return false;
  rest.consume_front_insensitive("s");
  return rest
      .drop_while([&](char c) { return c != separator && (c == ':' || c == '"' || c == ' '); })
      .starts_with({&separator, 1});
}

Error totalsError(const std::string &place, std::string_view row) {
  return badInput(place, "this last row is a spreadsheet's totals, not an example: {}",
                  excerpt(row))
      .fix("remove it, or set on_bad_row = \"skip\"; if it is an example, move it up a line");
}

void refuseTotalsEarly(const Dataset &dataset) {
  constexpr size_t kLookedAt = 16 << 10;
  for (size_t file = 0; file < dataset.files.size(); ++file) {
    const CsvLayout &layout = dataset.layouts[file];
    if (layout.width < 2 || layout.firstLine == 0)
      continue;
    const std::string end =
        ByteSource(dataset.files[file], &dataset.pins[file]).lastBytes(kLookedAt);
    const size_t last = end.find_last_not_of(std::string(" \t\r\n\"") + layout.separator);
    const size_t start = end.find_last_of("\r\n", last) + 1;
    if (!looksLikeTotals(std::string_view(end).substr(start), layout.separator))
      continue;
    // Only a reader from the top knows the line's number, and whether a quote holds it.
    RecordReader records(dataset.files[file], layout.dialect(), &dataset.pins[file]);
    while (const std::optional<Record> record = records.next())
      if (record->text != layout.header && looksLikeTotals(record->text, layout.separator))
        if (const std::string row(record->text); records.onlyBlanksFollow())
          throw totalsError(dataset.placeOf(file, record->line), row);
  }
}

void refuseSwallowedRows(const Dataset &dataset, const Row &origin, std::string_view text,
                         RowFilter &filter) {
  const CsvLayout &layout = dataset.layouts[origin.file];
  // In a single column, any line could be a row.
  if (layout.width < 2 || layout.quote == '\0')
    return;
  llvm::SmallVector<llvm::StringRef> lines;
  llvm::SplitString(text, lines, "\r\n");
  const auto isMost = [&](auto test) {
    return std::cmp_greater(2 * llvm::count_if(lines, test), lines.size());
  };
  const auto hasEnoughFields = [&](llvm::StringRef line) {
    return line.count(layout.separator) + 1 >= layout.width;
  };
  const auto isGoodRow = [&](llvm::StringRef line) {
    std::string unquoted = line.str();
    std::erase(unquoted, layout.quote);
    return !filter.faultOf(unquoted, origin) || !filter.faultOf(line, origin);
  };
  if (lines.size() > 1 && isMost(hasEnoughFields) && isMost(isGoodRow))
    throw badInput(dataset.placeOf(origin.file, origin.line),
                   "a quote opens in this row and runs over {} lines, which look like whole rows",
                   lines.size())
        .fix(adviceOnQuotes(lines.front(), layout.dialect(), "close or remove the quote"));
}

} // namespace shardc::runtime

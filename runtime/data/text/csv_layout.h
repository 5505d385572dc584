#pragma once

#include "ir/core/job.h"
#include "runtime/data/files/data_record.h"
#include "runtime/data/text/cells.h"
#include "runtime/data/text/csv_fields.h"
#include "runtime/data/text/wanted_column.h"

#include <string>
#include <vector>

namespace shardc::runtime {

inline constexpr size_t kNoField = -1;

/// How one text file is written, as its top shows.
struct CsvLayout {
  /// As in CsvDialect.
  char separator = ',';
  bool isDoubled = false;
  char quote = '"', escape = '\0';
  DecimalMark decimalMark = DecimalMark::Point;
  std::string header;    ///< As written; empty if the job's `columns` name the fields.
  int64_t firstLine = 0; ///< The first row's line; 0 in a file with no rows.
  int64_t topLines = 0;  ///< Up to the header or the last title, whichever is later.
  size_t width = 0;      ///< Fields in each row.
  /// For each wanted column, the field that holds it, or kNoField.
  std::vector<size_t> fieldOf;
  /// Fields that no input reads, but in which the format has a number or nothing.
  std::vector<size_t> unreadNumbers;
  /// In JSON Lines, the wanted columns that hold no lists. A null is an empty list in the others.
  std::vector<size_t> scalars;
  /// The wanted columns that the file lacks, with the cells that its `key=value` folders give.
  std::vector<std::pair<size_t, std::string>> partitionCells;

  CsvDialect dialect() const {
    return {.separator = separator, .isDoubled = isDoubled, .quote = quote, .escape = escape};
  }
};

/// `spec.columns` names the fields of a file with no header. Prints a note for what it skips.
CsvLayout readCsvLayout(const std::string &path, const ir::DataSpec &spec,
                        const std::vector<WantedColumn> &wanted, const FilePin *pin = nullptr);

/// Throws if the record's quotes are malformed, or if it has another number of fields.
void checkFields(std::string_view record, const CsvLayout &layout, const std::string &place);

} // namespace shardc::runtime

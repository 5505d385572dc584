#pragma once

#include "runtime/data/row_filter.h"
#include "runtime/data/text/record_reader.h"

/// CSV records that may well parse, but are not one example.
namespace shardc::runtime {

/// Whether it starts as the row that a spreadsheet adds below a table.
bool looksLikeTotals(std::string_view row, char separator);
Error totalsError(const std::string &place, std::string_view row);
/// Throws if a file ends in such a row. Gzipped files are left to their readers.
void refuseTotalsEarly(const Dataset &dataset);

/// Throws if most lines of a record would be good rows by themselves.
void refuseSwallowedRows(const Dataset &dataset, uint32_t file, const Record &record,
                         RowFilter &filter);

} // namespace shardc::runtime

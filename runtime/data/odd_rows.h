#pragma once

#include "runtime/data/row_filter.h"
#include "runtime/data/text/record_reader.h"

/// CSV records that may well parse, but are not one example.
namespace shardc::runtime {

/// Whether the row starts like the totals that a spreadsheet adds below its data.
bool looksLikeTotals(std::string_view row, char separator);
Error totalsError(const std::string &place, std::string_view row);
/// Throws if a file ends in a row of totals. Compressed files are checked only as they are read.
void refuseTotalsEarly(const Dataset &dataset);

/// Throws if most lines of a record would be good rows by themselves, which points to a stray
/// quote.
void refuseSwallowedRows(const Dataset &dataset, const Row &origin, std::string_view text,
                         RowFilter &filter);

} // namespace shardc::runtime

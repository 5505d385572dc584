#pragma once

#include "runtime/data/text/csv_layout.h"

#include <string>
#include <vector>

/// Matches the names that a job uses with those in a file.
namespace shardc::runtime {

/// How many of the wanted columns are among `names`, in any letter case.
size_t countWanted(const std::vector<std::string> &names, const std::vector<WantedColumn> &wanted);

/// The indices at which `names` has each wanted column. Letter case counts only where some name
/// matches exactly.
std::vector<std::vector<size_t>> matchColumns(const std::vector<std::string> &names,
                                              const std::vector<WantedColumn> &wanted);

/// For each wanted column, the cell that a `key=value` folder in the file's path gives, if any.
std::vector<std::optional<std::string>> partitionCellsOf(const std::string &path,
                                                         const std::vector<WantedColumn> &wanted);

/// Whether the first line of a file is a header, although the job gives `columns`.
bool looksLikeHeader(const std::vector<std::string> &fields,
                     const std::vector<std::string> &columns,
                     const std::vector<WantedColumn> &wanted);

/// Where each wanted column is among the names in the header at `place`.
std::vector<size_t> findInHeader(const std::vector<std::string> &names,
                                 const std::vector<WantedColumn> &wanted, const std::string &place);

/// Where each wanted column is among the job's `columns`.
std::vector<size_t> findInColumns(const std::vector<std::string> &columns,
                                  const std::vector<WantedColumn> &wanted);

} // namespace shardc::runtime

#pragma once

#include "runtime/data/dataset.h"
#include "runtime/data/row_buffer.h"
#include "runtime/data/statistics.h"

#include <map>

/// A columnar file can only be corrected by writing it again, which may also reorder it. So a run
/// keeps a few rows of each such file that it has trained on.
namespace shardc::runtime {

/// By the index of the file. A mark's position is its row in that file.
using FileMarks = std::map<uint32_t, std::vector<RowMark>>;

/// Marks some of these good rows, if their files need more marks.
void markFiles(const Dataset &dataset, const RowBuffer &buffer, std::span<const Row> rows,
               FileMarks &marks);
/// Adds to the marks that the pins have.
void addMarks(const FileMarks &marks, std::vector<FilePin> &pins);

/// The number, from 1, of a row that is no longer as the file's pin has marked it.
std::optional<int64_t> findMovedRow(const Dataset &dataset, uint32_t file,
                                    const Statistics &statistics);

} // namespace shardc::runtime

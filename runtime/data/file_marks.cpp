#include "runtime/data/file_marks.h"

#include "runtime/data/file_rows.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::runtime {

static constexpr size_t kMarksInFile = 4;

void markFiles(const Dataset &dataset, const RowBuffer &buffer, std::span<const Row> rows,
               FileMarks &marks) {
  // Neighbouring rows mostly share their file, and one mark of each run spreads them best.
  for (size_t index = 0; index < rows.size(); ++index) {
    const Row &row = rows[index];
    if ((index > 0 && rows[index - 1].file == row.file) || !isColumnar(dataset.kinds[row.file]))
      continue;
    if (std::vector<RowMark> &own = marks[row.file]; own.size() < kMarksInFile)
      own.push_back({.position = row.line - 1, .hash = hashText(buffer.textOf(row), 0)});
  }
}

void addMarks(const FileMarks &marks, std::vector<FilePin> &pins) {
  for (const auto &[file, rows] : marks)
    for (const RowMark &mark : rows)
      if (std::vector<RowMark> &kept = pins.at(file).marks;
          kept.size() < kMarksInFile && !llvm::is_contained(kept, mark))
        kept.push_back(mark);
}

std::optional<int64_t> findMovedRow(const Dataset &dataset, uint32_t file,
                                    const Statistics &statistics) {
  std::vector<RowMark> marks = dataset.pins[file].marks;
  if (marks.empty())
    return std::nullopt;
  std::ranges::sort(marks, {}, &RowMark::position);
  const RowOptions options{.statistics = &statistics};
  const std::unique_ptr<FileRows> rows = openRows(dataset, file, options);
  RowBuffer buffer;
  for (const RowMark &mark : marks) {
    rows->read(nullptr, mark.position - rows->row());
    if (rows->read(&buffer, 1) == 0 ||
        hashText(buffer.textOf(buffer.rows().back()), 0) != mark.hash)
      return mark.position + 1;
  }
  return std::nullopt;
}

} // namespace shardc::runtime

#include "runtime/data/file_index.h"

#include "runtime/data/arrow/schema_match.h"
#include "runtime/data/file_rows.h"

#include <llvm/Support/Threading.h>

#include <atomic>
#include <thread>

namespace shardc::runtime {

static FileIndex indexText(const Dataset &dataset, uint32_t file, int64_t bytesBetweenPoints) {
  constexpr int64_t kRowsBetweenPoints = 32;
  const RowOptions options;
  const std::unique_ptr<FileRows> rows = openTextRows(dataset, file, options);
  FileIndex index;
  for (SeekPoint point; rows->read(nullptr, kRowsBetweenPoints) > 0; point = rows->point())
    if (point.offset - index.points.back().offset >= bytesBetweenPoints)
      index.points.push_back(point);
  index.rows = rows->row();
  return index;
}

static FileIndex indexColumnar(const Dataset &dataset, uint32_t file, int64_t bytesBetweenPoints) {
  ColumnarFile columnar(dataset.files[file], &dataset.pins[file]);
  std::vector<int> selected;
  for (const ColumnSource &source : matchSchema(columnar, dataset.wanted))
    if (const int *column = std::get_if<int>(&source); column != nullptr && selected.empty())
      selected.push_back(*column);
  columnar.select(selected);
  const FileIndex groups = columnar.index();
  const int64_t rowsBetweenPoints =
      groups.rows / (dataset.pins[file].bytes / bytesBetweenPoints + 1);
  FileIndex index{.rows = groups.rows, .points = {groups.points.front()}};
  for (const SeekPoint &point : groups.points)
    if (point.row - index.points.back().row >= std::max<int64_t>(rowsBetweenPoints, 1))
      index.points.push_back(point);
  return index;
}

static FileIndex indexFile(const Dataset &dataset, uint32_t file, int64_t bytesBetweenPoints) {
  if (dataset.layouts[file].firstLine == 0)
    return {};
  return isColumnar(dataset.kinds[file]) ? indexColumnar(dataset, file, bytesBetweenPoints)
                                         : indexText(dataset, file, bytesBetweenPoints);
}

void indexFiles(Dataset &dataset, int first, int stride) {
  // Eight for each block of the shuffle, and few enough to keep in a checkpoint.
  constexpr int64_t kMostPoints = 1 << 15, kLeastBytes = 512;
  constexpr size_t kMostThreads = 16;
  int64_t bytes = 0;
  for (const FilePin &pin : dataset.pins)
    bytes += pin.bytes;
  std::vector<uint32_t> files;
  for (size_t file = first; file < dataset.files.size(); file += stride)
    if (!dataset.pins[file].index)
      files.push_back(static_cast<uint32_t>(file));

  // Files are begun in order, so the first error is the same with any number of threads.
  std::vector<std::exception_ptr> errors(files.size());
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t turn = 0; (turn = next++) < files.size();)
      try {
        dataset.pins[files[turn]].index =
            indexFile(dataset, files[turn], std::max(bytes / kMostPoints, kLeastBytes));
      } catch (...) {
        errors[turn] = std::current_exception();
        next = files.size();
      }
  };
  {
    const size_t cores = llvm::hardware_concurrency().compute_thread_count();
    std::vector<std::jthread> others;
    while (others.size() + 1 < std::min({files.size(), cores, kMostThreads}))
      others.emplace_back(work);
    work();
  }
  for (const std::exception_ptr &error : errors)
    if (error)
      std::rethrow_exception(error);
}

} // namespace shardc::runtime

#include "runtime/data/arrow/columnar_file.h"

#include "runtime/data/arrow/load_module.h"
#include "runtime/data/files/inflation.h"
#include "runtime/data/text/csv_fields.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

namespace shardc::runtime {

static columnar::Container containerOf(DataFileKind kind) {
  if (kind == DataFileKind::Parquet)
    return columnar::Container::Parquet;
  return kind == DataFileKind::ArrowFile ? columnar::Container::ArrowFile
                                         : columnar::Container::ArrowStream;
}

ColumnarFile::ColumnarFile(std::string path, const FilePin *pin)
    : file_(std::move(path), pin), kind_(file_.kind()) {
  const auto read = [this](int64_t offset, char *into, size_t count) {
    lastOffset_ = offset + static_cast<int64_t>(file_.read(offset, into, count));
  };
  const int64_t limit = inflationLimit(file_.size());
  guarded([&] {
    reader_ = arrowModuleFor(file_.path())
                  .open({.container = containerOf(kind_),
                         .size = file_.size(),
                         .read = read,
                         .limit = limit});
  });
  for (int group = 0; group < reader_->groups(); ++group) {
    const int64_t rows = reader_->rowsIn(group).value_or(0);
    if (rows < 0 || rows > limit - knownRows_)
      throw inflatesTooFar(file_.path());
    knownRows_ += rows;
  }
}

/// Arrow's message may quote the file's bytes.
static std::string printable(llvm::StringRef message) {
  std::string text = message.split('\n').first.take_front(200).str();
  std::ranges::replace_if(text, std::not_fn(llvm::isPrint), '?');
  return text;
}

void ColumnarFile::guarded(llvm::function_ref<void()> work) const {
  try {
    work();
  } catch (const columnar::Problem &problem) {
    if (problem.exceedsLimit)
      throw inflatesTooFar(path());
    const std::string place = isInGroup_ ? fmt::format("{}:{}", path(), firstRow_ + 1) : path();
    const std::string where =
        problem.column.empty() ? "" : fmt::format(" in column {}", excerpt(problem.column));
    throw badInput(place, "this {} file is damaged or cut short{}{}: {}",
                   kind_ == DataFileKind::Parquet ? "Parquet" : "Arrow", where,
                   isInGroup_ ? ", at or after this row" : "", printable(problem.what()))
        .fix("copy or write it again, and let its writer finish");
  }
}

bool ColumnarFile::mayHaveRows() const {
  return kind_ == DataFileKind::Parquet ? knownRows_ > 0 : reader_->groups() > 0;
}

void ColumnarFile::select(std::vector<int> columns) {
  // Rows can only be counted in some column.
  if (columns.empty())
    columns.push_back(0);
  std::ranges::sort(columns);
  columns.erase(std::ranges::unique(columns).begin(), columns.end());
  if (this->columns().empty())
    throw badInput(path(), "this file has no columns").fix("remove it, or write it again");
  selected_ = columns;
  guarded([&] { reader_->select(std::move(columns)); });
}

void ColumnarFile::seek(SeekPoint point) {
  reader_->stop();
  group_ = point;
  isInGroup_ = false;
  firstRow_ = point.row;
  chunkRows_ = 0;
}

int64_t ColumnarFile::nextChunk() {
  firstRow_ += std::exchange(chunkRows_, 0);
  while (group_.offset < reader_->groups()) {
    guarded([&] {
      if (!std::exchange(isInGroup_, true))
        reader_->start(static_cast<int>(group_.offset));
      chunkRows_ = reader_->next();
    });
    if (chunkRows_ > 0)
      break;
    seek({.row = firstRow_, .offset = group_.offset + 1});
  }
  return chunkRows_;
}

columnar::Cells ColumnarFile::cells(int column) {
  columnar::Cells cells;
  guarded([&] {
    cells = reader_->cells(std::ranges::lower_bound(selected_, column) - selected_.begin());
  });
  return cells;
}

double ColumnarFile::fractionAt(int64_t row) const {
  return knownRows_ > 0 ? static_cast<double>(row) / static_cast<double>(knownRows_)
                        : static_cast<double>(lastOffset_) / static_cast<double>(file_.size());
}

FileIndex ColumnarFile::index() {
  FileIndex index;
  const auto add = [&](int64_t group, int64_t rows) {
    if (rows > 0 && index.rows > 0 && index.points.back().offset != group)
      index.points.push_back({.row = index.rows, .offset = group});
    else if (index.rows == 0)
      index.points.back().offset = group;
    index.rows += rows;
  };
  if (kind_ == DataFileKind::Parquet)
    for (int group = 0; group < reader_->groups(); ++group)
      add(group, *reader_->rowsIn(group));
  else
    while (const int64_t rows = nextChunk())
      add(group_.offset, rows);
  return index;
}

} // namespace shardc::runtime

#include "runtime/data/row_stream.h"

namespace shardc::runtime {

RowStream::RowStream(const FileSet &files, RowOptions options, std::function<void()> onProgress)
    : files_(files), options_(std::move(options)), onProgress_(std::move(onProgress)) {}

void RowStream::open() {
  if (!rows_)
    rows_ = openRows(files_.dataset(), files_[file_], options_);
}

int64_t RowStream::advance(RowBuffer *into, int64_t count) {
  const int64_t first = row();
  while (row() - first < count && file_ < files_.size()) {
    if (files_.dataset().layouts[files_[file_]].firstLine > 0) {
      open();
      const int64_t wanted = count - (row() - first);
      if (rows_->read(into, wanted) == wanted)
        break;
    }
    rowsBefore_ = row();
    rows_.reset();
    ++file_;
  }
  return row() - first;
}

void RowStream::seek(const StreamPoint &point) {
  // The start is the only point of a compressed file, and needs no open one.
  const bool isAtStart = point.inFile.offset == 0;
  if (point.file != file_ || (rows_ && isAtStart && files_.kindOf(file_) != DataFileKind::Text))
    rows_.reset();
  file_ = point.file;
  rowsBefore_ = point.rowsBefore;
  if (isAtStart && !rows_)
    return;
  open();
  rows_->seek(point.inFile);
}

void RowStream::goTo(RowRange range) {
  constexpr int64_t kRowsBetweenSigns = 1 << 14;
  if (files_.isIndexed() && range.first < files_.rows()) {
    const FileSet::Segment segment = files_.segmentOf(range.first);
    if (row() > range.first || row() < segment.rows.first || file_ != segment.start.file)
      seek(segment.start);
    open();
    const FileSet::Segment last =
        files_.segmentOf(std::clamp(range.end() - 1, range.first, files_.rows() - 1));
    rows_->expectEnd(range.count > 0 && last.start.file == file_ ? last.endOffset
                                                                 : FileRows::kNoEnd);
  } else if (files_.isIndexed()) {
    seek({.file = files_.size(), .rowsBefore = files_.rows()});
  }
  while (row() < range.first &&
         advance(nullptr, std::min(range.first - row(), kRowsBetweenSigns)) > 0)
    if (onProgress_ && row() < range.first)
      onProgress_();
}

StreamPoint RowStream::point() const {
  return {.file = file_, .rowsBefore = rowsBefore_, .inFile = rows_ ? rows_->point() : SeekPoint()};
}

double RowStream::fractionDone() const {
  return files_.fractionAt(file_, rows_ ? rows_->fractionDone() : 0);
}

Error lostRows(const Dataset &dataset) {
  return failure(dataset.spec.place, "the data files have lost rows while being read")
      .fix("leave them unchanged until the run ends");
}

} // namespace shardc::runtime

#include "runtime/data/row_stream.h"

#include "ir/job/data_formats.h"
#include "runtime/data/notices.h"

#include <llvm/ADT/StringRef.h>

#include <filesystem>
#include <utility>

namespace shardc::runtime {

/// Whether it starts as the row that a spreadsheet adds below a table.
static bool looksLikeTotals(llvm::StringRef row, char separator) {
  if (row.front() < 'G' && row.front() != '"')
    return false;
  row.consume_front("\"");
  row.consume_front_insensitive("grand ");
  if (!row.consume_front_insensitive("total") && !row.consume_front_insensitive("sum"))
    return false;
  return row.ltrim("s:\"").starts_with({&separator, 1});
}

RowStream::RowStream(const Dataset &dataset, const Sampling &sampling)
    : dataset_(dataset), bytesBefore_{0} {
  for (size_t file = sampling.firstFile; file < dataset.files.size(); file += sampling.fileStride) {
    files_.push_back(static_cast<uint32_t>(file));
    std::error_code reportedOnOpening;
    const uintmax_t size = std::filesystem::file_size(dataset.files[file], reportedOnOpening);
    bytesBefore_.push_back(bytesBefore_.back() +
                           (reportedOnOpening ? 0 : static_cast<double>(size)));
  }
  if (dataset.spec.onBadRow == ir::OnBadRow::Skip)
    filter_.emplace(dataset);
}

bool RowStream::isRow(const Record &record, const CsvLayout &layout) const {
  // Files joined with `cat` repeat their header. In a single column, it could be a value.
  const bool repeatsHeader = layout.width > 1 && record.text == layout.header;
  const bool isComment =
      dataset_.spec.format == ir::DataFormat::Libsvm && isLibsvmComment(record.text);
  return record.line >= layout.firstLine && !repeatsHeader && !isComment;
}

void RowStream::endFile() {
  if (totalsLine_ > 0)
    totals_.push_back(dataset_.placeOf(files_[done_], std::exchange(totalsLine_, 0)));
  records_.reset();
  ++done_;
}

void RowStream::fill(RowBuffer &buffer, size_t count) {
  buffer.clear();
  while (buffer.size() < count && !hasEnded()) {
    const uint32_t file = files_[done_];
    const CsvLayout &layout = dataset_.layouts[file];
    if (!records_ && layout.firstLine > 0)
      records_.emplace(dataset_.files[file],
                       ir::hasFields(dataset_.spec.format) ? std::string(1, layout.separator) : "");
    const std::optional<Record> record = records_ ? records_->next() : std::nullopt;
    if (!record)
      endFile();
    if (!record || !isRow(*record, layout))
      continue;
    buffer.add(record->text, file, record->line);
    if (!filter_ || filter_->checkLast(buffer))
      totalsLine_ = looksLikeTotals(record->text, layout.separator) ? record->line : 0;
  }
  if (filter_ && hasEnded())
    filter_->checkSomeAreGood();
}

double RowStream::fractionDone() const {
  const double done = bytesBefore_[done_] + (records_ ? records_->storedBytesDone() : 0);
  return done < bytesBefore_.back() ? done / bytesBefore_.back() : 1;
}

void RowStream::report() const {
  for (const std::string &place : totals_)
    dataset_.notices->warnOnce(place, "this last row looks like a spreadsheet's totals, but is "
                                      "read as an example; if it is none, remove it");
  if (filter_)
    filter_->report(hasEnded());
}

int64_t countRows(const Dataset &dataset, const Sampling &sampling,
                  llvm::function_ref<void()> onProgress) {
  constexpr size_t kRowsBetweenSigns = 1000;
  int64_t rows = 0;
  RowBuffer buffer;
  for (RowStream stream(dataset, sampling); !stream.hasEnded(); onProgress()) {
    stream.fill(buffer, kRowsBetweenSigns);
    rows += static_cast<int64_t>(buffer.size());
  }
  return rows;
}

} // namespace shardc::runtime

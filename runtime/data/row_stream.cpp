#include "runtime/data/row_stream.h"

#include "ir/core/data_formats.h"
#include "runtime/data/odd_rows.h"

namespace shardc::runtime {

RowStream::RowStream(const Dataset &dataset, const Sampling &sampling)
    : dataset_(dataset),
      skips_(dataset.spec.onBadRow == ir::OnBadRow::Skip || sampling.skipsBeforeShuffle),
      tracksEveryRow_(sampling.tracksEveryRow), bytesBefore_{0}, skipped_(dataset) {
  for (size_t file = sampling.firstFile; file < dataset.files.size(); file += sampling.fileStride) {
    files_.push_back(static_cast<uint32_t>(file));
    bytesBefore_.push_back(bytesBefore_.back() + static_cast<double>(dataset.pins[file].bytes));
  }
  if (sampling.skipsBeforeShuffle)
    legacyFilter_.emplace(legacyDataset_.emplace(withLegacyChecks(dataset)));
}

RowFilter &RowStream::filter() { return filter_ ? *filter_ : filter_.emplace(dataset_); }

bool RowStream::isRow(const Record &record, const CsvLayout &layout) const {
  if (record.isBlank) {
    const bool hasEmptyFields = layout.width > 1 && layout.separator != ' ' &&
                                record.text.find(layout.separator) != std::string_view::npos;
    return record.line > layout.topLines &&
           (layout.width == 1 || (tracksEveryRow_ && hasEmptyFields));
  }
  // Files joined with `cat` repeat their header. In a single column, it could be a value.
  const std::string_view text =
      record.text.substr(record.text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
  const bool repeatsHeader = layout.width > 1 && text == layout.header;
  const bool isComment =
      dataset_.spec.format == ir::DataFormat::Libsvm && isLibsvmComment(record.text);
  return layout.firstLine > 0 && record.line >= layout.firstLine && !repeatsHeader && !isComment;
}

/// A line that was half written when its file was pinned is read whole, if that makes a good row.
/// Another trainer may come to it before it is whole, so only the pinned half decides on skipping.
std::optional<Error> RowStream::settleLateBytes(Record &record, uint32_t file) {
  const std::string_view pinned = record.text.substr(0, record.text.size() - record.lateBytes);
  if (filter().faultOf(record.text, file, record.line))
    record.text = pinned;
  return skips_ ? filter().faultOf(pinned, file, record.line) : std::nullopt;
}

void RowStream::skipLast(RowBuffer &buffer, const Error &fault) {
  if (legacyFilter_ && legacyFilter_->faultOfLast(buffer))
    buffer.removeLast();
  else
    buffer.rows().back().isSkipped = true;
  skipped_.addBad(fault);
  // Only the end of the files makes the count exact.
  if (const double fraction = fractionDone(); fraction < 1)
    skipped_.check(fraction);
}

void RowStream::add(RowBuffer &buffer, Record record, uint32_t file) {
  const CsvLayout &layout = dataset_.layouts[file];
  if (record.hasSeveralLines)
    refuseSwallowedRows(dataset_, file, record, filter());
  std::optional<Error> fault = record.lateBytes > 0 ? settleLateBytes(record, file) : std::nullopt;
  buffer.add(record.text, file, record.line);
  Row &row = buffer.rows().back();
  row.isUnended = record.isUnended;

  // Spreadsheets and editors leave empty rows behind, so one that cannot be read is no fault.
  if (record.isBlank && (layout.width > 1 || records_->onlyBlanksFollow())) {
    row.isSkipped = filter().faultOfLast(buffer).has_value();
    return;
  }
  if (layout.width > 1 && looksLikeTotals(record.text, layout.separator) &&
      records_->onlyBlanksFollow())
    fault = totalsError(dataset_.placeOf(file, record.line), buffer.textOf(row));
  if (!skips_) {
    if (fault)
      throw Error(*fault);
    return;
  }
  if (!fault)
    fault = filter().faultOfLast(buffer);
  if (fault)
    skipLast(buffer, *fault);
  else
    skipped_.addGood();
}

/// Adds one row at most.
void RowStream::addNextRow(RowBuffer &buffer) {
  const uint32_t file = files_[done_];
  const CsvLayout &layout = dataset_.layouts[file];
  if (!records_)
    records_.emplace(dataset_.files[file],
                     ir::hasFields(dataset_.spec.format) ? std::string(1, layout.separator) : "",
                     layout.dialect(), &dataset_.pins[file]);
  if (const std::optional<Record> record = records_->nextOrBlank()) {
    if (isRow(*record, layout))
      add(buffer, *record, file);
    return;
  }
  records_.reset();
  if (++done_ == files_.size())
    skipped_.check(1);
}

void RowStream::fillWindow(RowBuffer &buffer, size_t count) {
  buffer.clear();
  while (buffer.size() < count && !hasEnded())
    addNextRow(buffer);
}

void RowStream::fill(RowBuffer &buffer, size_t count) {
  buffer.clear();
  while (buffer.size() < count && !hasEnded()) {
    addNextRow(buffer);
    if (buffer.size() > 0 && buffer.rows().back().isSkipped)
      buffer.removeLast();
  }
}

double RowStream::fractionDone() const {
  const double done = bytesBefore_[done_] + (records_ ? records_->storedBytesDone() : 0);
  return done < bytesBefore_.back() ? done / bytesBefore_.back() : 1;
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

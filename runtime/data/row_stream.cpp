#include "runtime/data/row_stream.h"

#include <filesystem>

namespace shardc::runtime {

RowStream::RowStream(const Dataset &dataset) : dataset_(dataset), bytesBefore_{0} {
  for (const std::string &file : dataset.files) {
    std::error_code reportedOnOpening;
    const uintmax_t size = std::filesystem::file_size(file, reportedOnOpening);
    bytesBefore_.push_back(bytesBefore_.back() +
                           (reportedOnOpening ? 0 : static_cast<double>(size)));
  }
}

void RowStream::fill(RowBuffer &buffer, size_t count) {
  buffer.clear();
  while (buffer.size() < count && file_ < dataset_.files.size()) {
    const CsvLayout &layout = dataset_.layouts[file_];
    if (!records_ && layout.firstLine > 0)
      records_.emplace(dataset_.files[file_], dataset_.spec.format == ir::DataFormat::Csv
                                                  ? std::string(1, layout.separator)
                                                  : "");
    const std::optional<Record> record = records_ ? records_->next() : std::nullopt;
    if (!record) {
      records_.reset();
      ++file_;
      continue;
    }
    // Files joined with `cat` repeat their header. In a single column, it could be a value.
    const bool repeatsHeader = layout.width > 1 && record->text == layout.header;
    if (record->line >= layout.firstLine && !repeatsHeader)
      buffer.add(record->text, file_, record->line);
  }
}

double RowStream::fractionDone() const {
  const double done = bytesBefore_[file_] + (records_ ? records_->storedBytesDone() : 0);
  return done < bytesBefore_.back() ? done / bytesBefore_.back() : 1;
}

} // namespace shardc::runtime

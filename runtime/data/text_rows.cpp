#include "ir/core/data_formats.h"
#include "runtime/data/file_rows.h"
#include "runtime/data/odd_rows.h"
#include "runtime/data/row_filter.h"

namespace shardc::runtime {
namespace {

class TextRows final : public FileRows {
public:
  TextRows(const Dataset &dataset, uint32_t file, const RowOptions &options)
      : dataset_(dataset), layout_(dataset.layouts[file]), file_(file),
        tracksEveryRow_(options.tracksEveryRow),
        records_(dataset.files[file],
                 ir::hasFields(dataset.spec.format) ? std::string(1, layout_.separator) : "",
                 layout_.dialect(), &dataset.pins[file]) {}

  int64_t read(RowBuffer *into, int64_t count) override {
    const int64_t first = row_;
    while (row_ - first < count) {
      const std::optional<Record> record = records_.nextOrBlank();
      if (!record)
        break;
      if (isRow(*record) && add(into, *record))
        ++row_;
    }
    return row_ - first;
  }

  void seek(SeekPoint point) override {
    records_.seek(point);
    row_ = point.row;
  }
  void expectEnd(int64_t offset) override { records_.expectEnd(offset); }

  int64_t row() const override { return row_; }
  SeekPoint point() const override {
    SeekPoint point = records_.point();
    point.row = point.offset > 0 ? row_ : 0;
    return point;
  }
  double fractionDone() const override {
    return records_.storedBytesDone() /
           static_cast<double>(std::max<int64_t>(dataset_.pins[file_].bytes, 1));
  }

private:
  RowFilter &filter() { return filter_ ? *filter_ : filter_.emplace(dataset_); }

  bool isRow(const Record &record) const {
    if (record.isBlank) {
      const bool hasEmptyFields = layout_.width > 1 && layout_.separator != ' ' &&
                                  record.text.find(layout_.separator) != std::string_view::npos;
      return record.line > layout_.topLines &&
             (layout_.width == 1 || (tracksEveryRow_ && hasEmptyFields));
    }
    // Files joined with `cat` repeat their header. In a single column, it could be a value.
    const std::string_view text =
        record.text.substr(record.text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
    const bool repeatsHeader = layout_.width > 1 && text == layout_.header;
    const bool isComment =
        dataset_.spec.format == ir::DataFormat::Libsvm && isLibsvmComment(record.text);
    return layout_.firstLine > 0 && record.line >= layout_.firstLine && !repeatsHeader &&
           !isComment;
  }

  /// A line that was half written when its file was pinned is read whole, if that makes a good row.
  /// Another trainer may come to it before it is whole, so the pinned half decides on skipping.
  std::string_view withLateBytes(const Record &record, const Row &origin) {
    const std::string_view pinned = record.text.substr(0, record.text.size() - record.lateBytes);
    const bool isBad = filter().faultOf(record.text, origin) ||
                       (dataset_.skipsBadRows() && filter().faultOf(pinned, origin));
    return isBad ? pinned : record.text;
  }

  /// False if the record turns out to be no row.
  bool add(RowBuffer *into, const Record &record) {
    Row origin{.file = file_, .isUnended = record.isUnended, .line = record.line};
    if (record.hasSeveralLines)
      refuseSwallowedRows(dataset_, origin, record.text, filter());
    std::string_view text = record.lateBytes > 0 ? withLateBytes(record, origin) : record.text;
    const bool mayBeTotals = layout_.width > 1 && looksLikeTotals(text, layout_.separator);
    if (record.isBlank || mayBeTotals) {
      // Looking further invalidates the record.
      text = kept_.assign(text);
      origin.isTotals = mayBeTotals && records_.onlyBlanksFollow();
      // Spreadsheets and editors leave empty rows behind, so one that cannot be read is no fault.
      origin.isSkipped = record.isBlank && (layout_.width > 1 || records_.onlyBlanksFollow()) &&
                         filter().faultOf(text, origin);
    }
    if (origin.isSkipped && !tracksEveryRow_)
      return false;
    if (into != nullptr)
      into->add(text, origin);
    return true;
  }

  const Dataset &dataset_;
  const CsvLayout &layout_;
  uint32_t file_;
  bool tracksEveryRow_;
  RecordReader records_;
  int64_t row_ = 0;
  std::string kept_;
  /// Made when it is first needed.
  std::optional<RowFilter> filter_;
};

} // namespace

std::unique_ptr<FileRows> openTextRows(const Dataset &dataset, uint32_t file,
                                       const RowOptions &options) {
  return std::make_unique<TextRows>(dataset, file, options);
}

} // namespace shardc::runtime

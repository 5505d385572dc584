#include "runtime/data/arrow/schema_match.h"
#include "runtime/data/file_rows.h"
#include "runtime/data/row_encoder.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::runtime {
namespace {

class ColumnarRows final : public FileRows {
public:
  ColumnarRows(const Dataset &dataset, uint32_t file, const RowOptions &options)
      : index_(file), file_(dataset.files[file], &dataset.pins[file]),
        sources_(matchSchema(file_, dataset.wanted)), encoder_(dataset, options.statistics) {
    std::vector<int> selected;
    for (const auto [index, wanted, source] : llvm::enumerate(dataset.wanted, sources_)) {
      TypedCells &typed = columns_.emplace_back(
          TypedCells{.wanted = &wanted, .constant = std::get_if<std::string>(&source)});
      if (typed.constant == nullptr && (options.isUnneeded.empty() || !options.isUnneeded[index]))
        typed.column = &file_.columns()[selected.emplace_back(std::get<int>(source))];
    }
    file_.select(std::move(selected));
  }

  int64_t read(RowBuffer *into, int64_t count) override {
    const int64_t first = row();
    while (row() - first < count && (done_ < chunkRows_ || nextChunk())) {
      const int64_t rows = std::min(count - (row() - first), chunkRows_ - done_);
      if (into != nullptr)
        encoder_.encode(cells(), done_, rows, {.file = index_, .line = row() + 1}, *into);
      done_ += rows;
    }
    return row() - first;
  }

  void seek(SeekPoint point) override {
    file_.seek(point);
    done_ = chunkRows_ = 0;
  }

  int64_t row() const override { return file_.firstRowOfChunk() + done_; }
  SeekPoint point() const override { return file_.point(); }
  double fractionDone() const override { return file_.fractionAt(row()); }

private:
  bool nextChunk() {
    done_ = chunkRows_ = 0;
    hasCells_ = false;
    chunkRows_ = file_.nextChunk();
    return chunkRows_ > 0;
  }

  /// Only a chunk that is not passed over needs them.
  std::span<const TypedCells> cells() {
    for (size_t index = 0; index < columns_.size() && !hasCells_; ++index)
      if (columns_[index].column != nullptr)
        columns_[index].cells = file_.cells(std::get<int>(sources_[index]));
    hasCells_ = true;
    return columns_;
  }

  uint32_t index_;
  ColumnarFile file_;
  std::vector<ColumnSource> sources_;
  std::vector<TypedCells> columns_;
  RowEncoder encoder_;
  /// The current chunk's rows, and those of them that have been read.
  int64_t chunkRows_ = 0, done_ = 0;
  bool hasCells_ = false;
};

} // namespace

std::unique_ptr<FileRows> openColumnarRows(const Dataset &dataset, uint32_t file,
                                           const RowOptions &options) {
  return std::make_unique<ColumnarRows>(dataset, file, options);
}

} // namespace shardc::runtime

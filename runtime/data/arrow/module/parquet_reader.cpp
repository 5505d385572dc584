#include "runtime/data/arrow/module/readers.h"

#include <arrow/record_batch.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/file_reader.h>
#include <parquet/metadata.h>

namespace shardc::runtime::columnar {
namespace {

void addLeaves(const parquet::arrow::SchemaField &field, std::vector<int> &leaves) {
  if (field.is_leaf())
    leaves.push_back(field.column_index);
  for (const parquet::arrow::SchemaField &child : field.children)
    addLeaves(child, leaves);
}

class ParquetReader final : public ChunkReader {
public:
  using ChunkReader::ChunkReader;

  int groups() const override { return metadata_->num_row_groups(); }
  std::optional<int64_t> rowsIn(int group) const override {
    return metadata_->RowGroup(group)->num_rows();
  }

private:
  std::shared_ptr<arrow::Schema> readSchema() override {
    constexpr int64_t kBufferBytes = 64 << 10, kFooterGuess = 4 << 10;
    parquet::ReaderProperties bytes(pool());
    // Otherwise each column of a row group is read whole.
    bytes.enable_buffered_stream();
    bytes.set_buffer_size(kBufferBytes);
    bytes.set_footer_read_size(kFooterGuess);
    bytes.set_page_checksum_verification(true);
    parquet::ArrowReaderProperties arrays(/*use_threads=*/false);
    arrays.set_pre_buffer(false);
    arrays.set_arrow_extensions_enabled(true);
    // Spark's timestamps overflow as nanoseconds outside the years 1677 to 2262.
    arrays.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);

    parquet::arrow::FileReaderBuilder builder;
    check(builder.Open(file(), bytes));
    reader_ = checked(builder.memory_pool(pool())->properties(arrays)->Build());
    metadata_ = reader_->parquet_reader()->metadata();
    std::shared_ptr<arrow::Schema> schema;
    check(reader_->GetSchema(&schema));
    return schema;
  }

  /// The footer says what the columns decode to, so a bomb is refused unread.
  void prepareSelected() override {
    for (const int column : selected())
      addLeaves(reader_->manifest().schema_fields.at(column), leaves_.emplace_back());
    int64_t decoded = 0;
    const auto add = [&](int64_t bytes) {
      if (bytes < 0)
        throw Problem("the footer has a negative size");
      checkDecodedBytes(bytes);
      checkDecodedBytes(decoded += bytes);
    };
    for (int index = 0; index < groups(); ++index) {
      const std::unique_ptr<parquet::RowGroupMetaData> group = metadata_->RowGroup(index);
      add(group->num_rows());
      for (const std::vector<int> &leaves : leaves_) {
        const std::unique_ptr<parquet::ColumnChunkMetaData> chunk =
            group->ColumnChunk(leaves.at(0));
        add(std::max(chunk->num_values(), chunk->total_uncompressed_size()));
      }
    }
  }

  /// A long run of one column keeps its dictionary in the cache, but a chunk must stay small.
  int64_t chunkRowsFor(const parquet::RowGroupMetaData &group) const {
    constexpr int64_t kChunkBytes = 2 << 20, kLeastRows = 256, kMostRows = 1 << 15;
    int64_t bytes = 0;
    for (const std::vector<int> &leaves : leaves_) {
      const std::unique_ptr<parquet::ColumnChunkMetaData> chunk = group.ColumnChunk(leaves.at(0));
      bytes += std::max(chunk->num_values() * int64_t{sizeof(int64_t)},
                        chunk->total_uncompressed_size());
    }
    return std::clamp(kChunkBytes / (bytes / std::max<int64_t>(group.num_rows(), 1) + 1),
                      kLeastRows, kMostRows);
  }

  /// Each column has a reader of its own, so that an error can name it.
  void startGroup(int group) override {
    rowsLeft_ = *rowsIn(group);
    chunkRows_ = chunkRowsFor(*metadata_->RowGroup(group));
    reader_->set_batch_size(chunkRows_);
    for (size_t column = 0; column < leaves_.size() && rowsLeft_ > 0; ++column)
      inColumn(column, [&] {
        columnReaders_.push_back(checked(reader_->GetRecordBatchReader({group}, leaves_[column])));
      });
  }

  void stopGroup() override { columnReaders_.clear(); }

  int64_t decodeChunk(arrow::ArrayVector &arrays) override {
    const int64_t rows = std::min(rowsLeft_, chunkRows_);
    rowsLeft_ -= rows;
    for (size_t column = 0; column < columnReaders_.size() && rows > 0; ++column)
      inColumn(column, [&] {
        // Freed one at a time, so that the next chunk uses the same memory.
        arrays[column].reset();
        const std::shared_ptr<arrow::RecordBatch> batch = checked(columnReaders_[column]->Next());
        if (!batch || batch->num_rows() != rows)
          throw Problem("it has fewer rows than the footer says");
        arrays[column] = batch->column(0);
      });
    return rows;
  }

  std::unique_ptr<parquet::arrow::FileReader> reader_;
  std::shared_ptr<parquet::FileMetaData> metadata_;
  /// Parquet's own columns in each selected one.
  std::vector<std::vector<int>> leaves_;
  std::vector<std::unique_ptr<arrow::RecordBatchReader>> columnReaders_;
  int64_t rowsLeft_ = 0, chunkRows_ = 0;
};

} // namespace

std::unique_ptr<ChunkReader> makeParquetReader(Source source) {
  return std::make_unique<ParquetReader>(std::move(source));
}

} // namespace shardc::runtime::columnar

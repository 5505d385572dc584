#include "runtime/data/arrow/module/parquet_writer.h"

#include "runtime/data/arrow/module/streams.h"

#include <arrow/array/builder_nested.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/record_batch.h>
#include <arrow/table_builder.h>
#include <parquet/arrow/writer.h>

namespace shardc::runtime::columnar {
namespace {

/// Gathers rows until they fill a row group.
class ParquetWriter final : public Writer {
public:
  ParquetWriter(std::vector<OutputColumn> columns, std::function<void(std::string_view)> write)
      : columns_(std::move(columns)) {
    arrow::FieldVector fields;
    for (const OutputColumn &column : columns_) {
      const std::shared_ptr<arrow::DataType> type =
          column.isFloat ? arrow::float32() : arrow::int64();
      fields.push_back(arrow::field(column.name, column.width == 1 ? type : arrow::list(type)));
      valuesInRow_ += column.width;
    }
    const std::shared_ptr<arrow::Schema> schema = arrow::schema(fields);
    callbacks_.guard([&] {
      arrow::MemoryPool *const pool = arrow::system_memory_pool();
      rows_ = checked(arrow::RecordBatchBuilder::Make(schema, pool));
      file_ = checked(parquet::arrow::FileWriter::Open(
          *schema, pool, std::make_shared<OutputSink>(std::move(write), callbacks_),
          parquet::WriterProperties::Builder().compression(arrow::Compression::SNAPPY)->build()));
    });
  }

  void addRows(std::span<const void *const> arrays, int64_t rows) override {
    callbacks_.guard([&] {
      for (int column = 0; column < rows_->num_fields(); ++column)
        if (columns_[column].isFloat)
          append<arrow::FloatBuilder>(column, arrays[column], rows);
        else
          append<arrow::Int64Builder>(column, arrays[column], rows);
      noteRows(rows);
    });
  }

  void addNullRows(int64_t rows) override {
    callbacks_.guard([&] {
      for (int column = 0; column < rows_->num_fields(); ++column)
        check(rows_->GetField(column)->AppendNulls(rows));
      noteRows(rows);
    });
  }

  void finish() override {
    callbacks_.guard([&] {
      if (waiting_ > 0)
        writeGroup();
      check(file_->Close());
    });
  }

private:
  template <typename Builder> void append(int column, const void *array, int64_t rows) {
    const auto *values = static_cast<const Builder::value_type *>(array);
    const int64_t width = columns_[column].width;
    if (width == 1) {
      check(rows_->GetFieldAs<Builder>(column)->AppendValues(values, rows));
      return;
    }
    auto &lists = *rows_->GetFieldAs<arrow::ListBuilder>(column);
    for (int64_t row = 0; row < rows; ++row) {
      check(lists.Append());
      check(
          static_cast<Builder *>(lists.value_builder())->AppendValues(values + row * width, width));
    }
  }

  void noteRows(int64_t rows) {
    constexpr int64_t kValuesInGroup = 1 << 20;
    waiting_ += rows;
    if (waiting_ * valuesInRow_ >= kValuesInGroup)
      writeGroup();
  }

  void writeGroup() {
    check(file_->NewBufferedRowGroup());
    check(file_->WriteRecordBatch(*checked(rows_->Flush())));
    waiting_ = 0;
  }

  std::vector<OutputColumn> columns_;
  int64_t valuesInRow_ = 0, waiting_ = 0;
  Callbacks callbacks_;
  std::unique_ptr<arrow::RecordBatchBuilder> rows_;
  std::unique_ptr<parquet::arrow::FileWriter> file_;
};

} // namespace

std::unique_ptr<Writer> makeParquetWriter(std::vector<OutputColumn> columns,
                                          std::function<void(std::string_view)> write) {
  return std::make_unique<ParquetWriter>(std::move(columns), std::move(write));
}

} // namespace shardc::runtime::columnar

#include "runtime/data/arrow/module/parquet_writer.h"

#include "runtime/data/arrow/module/streams.h"

#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_nested.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/compute/cast.h>
#include <arrow/record_batch.h>
#include <arrow/table_builder.h>
#include <parquet/arrow/writer.h>

namespace shardc::runtime::columnar {
namespace {

/// The types through which copied values go, from their text to what is written.
arrow::DataTypeVector typesOfCopy(const Column &column) {
  const auto *const own = static_cast<const arrow::DataType *>(column.valueType.get());
  switch (column.type) {
  case Type::Boolean:
  case Type::Integer:
  case Type::Unsigned:
  case Type::Decimal:
    return {arrow::utf8(), own->GetSharedPtr()};
  case Type::Float:
    return {arrow::utf8(), arrow::float32()};
  case Type::Double:
  case Type::Duration:
    return {arrow::utf8(), arrow::float64()};
  case Type::Date:
    return {arrow::utf8(), arrow::date32()};
  case Type::Timestamp:
    // The text is in UTC without saying so, and only a type without a zone parses that.
    return {arrow::utf8(), arrow::timestamp(static_cast<const arrow::TimestampType *>(own)->unit()),
            own->GetSharedPtr()};
  case Type::Bytes:
    return {arrow::binary()};
  default:
    return {arrow::utf8()};
  }
}

/// A column is gathered in the first type, and cast to each of the others in turn.
arrow::DataTypeVector typesOf(const OutputColumn &column) {
  arrow::DataTypeVector types{column.isFloat ? arrow::float32() : arrow::int64()};
  if (column.copyOf)
    types = typesOfCopy(*column.copyOf);
  if (column.copyOf ? column.copyOf->isList : column.width != 1)
    for (std::shared_ptr<arrow::DataType> &type : types)
      type = arrow::list(type);
  return types;
}

/// Gathers rows until they fill a row group.
class ParquetWriter final : public Writer {
public:
  ParquetWriter(std::vector<OutputColumn> columns, std::function<void(std::string_view)> write)
      : columns_(std::move(columns)) {
    arrow::FieldVector gathered, written;
    for (const OutputColumn &column : columns_) {
      const arrow::DataTypeVector types = typesOf(column);
      gathered.push_back(arrow::field(column.name, types.front()));
      written.push_back(arrow::field(column.name, types.back()));
      valuesInRow_ += column.width;
    }
    schema_ = arrow::schema(written);
    callbacks_.guard([&] {
      arrow::MemoryPool *const pool = arrow::system_memory_pool();
      rows_ = checked(arrow::RecordBatchBuilder::Make(arrow::schema(gathered), pool));
      file_ = checked(parquet::arrow::FileWriter::Open(
          *schema_, pool, std::make_shared<OutputSink>(std::move(write), callbacks_),
          parquet::WriterProperties::Builder().compression(arrow::Compression::SNAPPY)->build(),
          parquet::ArrowWriterProperties::Builder().store_schema()->build()));
    });
  }

  void addRows(std::span<const void *const> arrays, int64_t rows) override {
    callbacks_.guard([&] {
      for (int column = 0; column < rows_->num_fields(); ++column)
        if (columns_[column].copyOf)
          appendCopies(
              column, {static_cast<const CopiedCell *>(arrays[column]), static_cast<size_t>(rows)});
        else if (columns_[column].isFloat)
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

  void appendCopies(int column, std::span<const CopiedCell> cells) {
    const Column &source = *columns_[column].copyOf;
    auto *const lists = source.isList ? rows_->GetFieldAs<arrow::ListBuilder>(column) : nullptr;
    auto &texts = static_cast<arrow::BinaryBuilder &>(lists != nullptr ? *lists->value_builder()
                                                                       : *rows_->GetField(column));
    const bool hasEmptyValues = source.type == Type::Text || source.type == Type::Bytes;
    for (const CopiedCell &cell : cells) {
      if (lists != nullptr)
        check(lists->Append());
      else if (cell.values.empty())
        check(texts.AppendNull());
      for (const std::string &text : cell.values) {
        check(text.empty() && !hasEmptyValues ? texts.AppendNull() : texts.Append(text));
        copiedBytes_ += std::ssize(text);
      }
    }
  }

  void noteRows(int64_t rows) {
    constexpr int64_t kValuesInGroup = 1 << 20, kBytesInGroup = 64 << 20;
    waiting_ += rows;
    if (waiting_ * valuesInRow_ >= kValuesInGroup || copiedBytes_ >= kBytesInGroup)
      writeGroup();
  }

  void writeGroup() {
    check(file_->NewBufferedRowGroup());
    arrow::ArrayVector arrays = checked(rows_->Flush())->columns();
    for (size_t column = 0; column < arrays.size(); ++column)
      for (const std::shared_ptr<arrow::DataType> &type : typesOf(columns_[column]))
        arrays[column] = checked(arrow::compute::Cast(*arrays[column], type));
    check(file_->WriteRecordBatch(*arrow::RecordBatch::Make(schema_, waiting_, arrays)));
    waiting_ = copiedBytes_ = 0;
  }

  std::vector<OutputColumn> columns_;
  int64_t valuesInRow_ = 0, waiting_ = 0, copiedBytes_ = 0;
  std::shared_ptr<arrow::Schema> schema_;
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

#include "tests/runtime/data/arrow/tables.h"

#include <arrow/array.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/writer.h>
#include <arrow/json/from_string.h>
#include <arrow/util/compression.h>
#include <gtest/gtest.h>
#include <parquet/arrow/writer.h>

namespace shardc::test {

Table tableOf(const std::vector<JsonColumn> &columns) {
  arrow::FieldVector fields;
  arrow::ArrayVector arrays;
  for (const JsonColumn &column : columns) {
    fields.push_back(arrow::field(column.name, column.type));
    arrays.push_back(arrow::json::ArrayFromJSONString(column.type, column.values).ValueOrDie());
  }
  return arrow::Table::Make(arrow::schema(fields), arrays);
}

std::string parquetOf(const Table &table, WriteOptions options) {
  const auto sink = arrow::io::BufferOutputStream::Create().ValueOrDie();
  parquet::WriterProperties::Builder pages;
  pages.compression(options.codec)->enable_page_checksum();
  const arrow::Status status = parquet::arrow::WriteTable(
      *table, arrow::default_memory_pool(), sink, options.groupRows, pages.build(),
      parquet::ArrowWriterProperties::Builder().store_schema()->build());
  EXPECT_TRUE(status.ok()) << status.message();
  return sink->Finish().ValueOrDie()->ToString();
}

static std::string ipcOf(const Table &table, WriteOptions options, bool isStream) {
  const auto sink = arrow::io::BufferOutputStream::Create().ValueOrDie();
  arrow::ipc::IpcWriteOptions settings;
  settings.use_threads = false;
  if (options.codec != arrow::Compression::UNCOMPRESSED)
    settings.codec = arrow::util::Codec::Create(options.codec).ValueOrDie();
  const auto writer = (isStream ? arrow::ipc::MakeStreamWriter(sink, table->schema(), settings)
                                : arrow::ipc::MakeFileWriter(sink, table->schema(), settings))
                          .ValueOrDie();
  EXPECT_TRUE(writer->WriteTable(*table, options.groupRows).ok() && writer->Close().ok());
  return sink->Finish().ValueOrDie()->ToString();
}

std::string arrowFileOf(const Table &table, WriteOptions options) {
  return ipcOf(table, options, /*isStream=*/false);
}

std::string arrowStreamOf(const Table &table, WriteOptions options) {
  return ipcOf(table, options, /*isStream=*/true);
}

std::string jsonList(int64_t count, const std::function<std::string(int64_t)> &valueAt) {
  std::string text = "[";
  for (int64_t index = 0; index < count; ++index)
    text.append(index > 0 ? "," : "").append(valueAt(index));
  return text + "]";
}

} // namespace shardc::test

#pragma once

#include <arrow/table.h>
#include <arrow/util/type_fwd.h>

#include <string>

/// Files as Arrow's own writers make them.
namespace shardc::test {

using Table = std::shared_ptr<arrow::Table>;

struct JsonColumn {
  std::string name;
  std::shared_ptr<arrow::DataType> type;
  /// A JSON list of its values.
  std::string values;
};
Table tableOf(const std::vector<JsonColumn> &columns);

struct WriteOptions {
  int64_t groupRows = 1 << 20;
  arrow::Compression::type codec = arrow::Compression::UNCOMPRESSED;
};
std::string parquetOf(const Table &table, WriteOptions options = {});
std::string arrowFileOf(const Table &table, WriteOptions options = {});
std::string arrowStreamOf(const Table &table, WriteOptions options = {});

/// A JSON list of `count` values.
std::string jsonList(int64_t count, const std::function<std::string(int64_t)> &valueAt);

} // namespace shardc::test

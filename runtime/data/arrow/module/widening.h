#pragma once

#include "runtime/data/arrow/module.h"

#include <arrow/type_fwd.h>

/// Brings Arrow's many types to the few of module.h.
namespace shardc::runtime::columnar {

Column describe(const arrow::Field &field);

/// Holds the memory that its cells point to.
class WidenedArray {
public:
  /// Throws if the array's lists hold over `mostValues` in all.
  Cells widen(std::shared_ptr<arrow::Array> array, Type type, int64_t mostValues,
              arrow::MemoryPool *pool);
  /// Frees what the last cells point to.
  void release() { array_.reset(); }

private:
  template <typename List> void flatten(int64_t mostValues, arrow::MemoryPool *pool);
  /// Takes off one layer of list, dictionary or extension. False if there is none.
  bool unwrap(int64_t mostValues, arrow::MemoryPool *pool);
  void decodeDictionary(arrow::MemoryPool *pool);
  void cast(const std::shared_ptr<arrow::DataType> &type, arrow::MemoryPool *pool);

  std::shared_ptr<arrow::Array> array_;
  std::vector<int64_t> listOffsets_;
  /// The last dictionary of string views, which many chunks may share, and its copy as plain text.
  std::shared_ptr<arrow::ArrayData> views_;
  std::shared_ptr<arrow::Array> texts_;
};

} // namespace shardc::runtime::columnar

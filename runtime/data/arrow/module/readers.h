#pragma once

#include "runtime/data/arrow/module/streams.h"
#include "runtime/data/arrow/module/widening.h"

#include <arrow/memory_pool.h>

#include <map>

namespace shardc::runtime::columnar {

/// glibc's malloc fragments without bound on Arrow's aligned blocks, but sanitizers follow no
/// other.
inline arrow::MemoryPool *sharedPool() {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  return arrow::system_memory_pool();
#else
  return arrow::default_memory_pool();
#endif
}

/// What the readers of both formats share. A subclass only decodes.
class ChunkReader : public Reader {
public:
  explicit ChunkReader(Source source);

  const std::vector<Column> &columns() const final { return columns_; }
  void select(std::vector<int> columns) final;
  void start(int group) final;
  void stop() final;
  int64_t next() final;
  Cells cells(size_t selected) final;

  /// Call it once, before all else.
  void open();

protected:
  /// Throws if that is more than the file may decode to.
  void checkDecodedBytes(int64_t bytes) const;
  /// Names the column in a Problem that `work` throws.
  void inColumn(size_t selected, const std::function<void()> &work);

  arrow::MemoryPool *pool() { return &pool_; }
  const std::shared_ptr<InputFile> &file() const { return file_; }
  const std::vector<int> &selected() const { return selected_; }

private:
  virtual std::shared_ptr<arrow::Schema> readSchema() = 0;
  virtual void prepareSelected() {}
  virtual void startGroup(int group) = 0;
  virtual void stopGroup() = 0;
  /// Replaces the array of each selected column, and gives their rows, or 0 at the group's end.
  virtual int64_t decodeChunk(arrow::ArrayVector &arrays) = 0;

  int64_t limit_;
  Callbacks callbacks_;
  arrow::ProxyMemoryPool counted_{sharedPool()};
  arrow::CappedMemoryPool pool_{&counted_, limit_};
  std::shared_ptr<InputFile> file_;
  std::vector<Column> columns_;
  std::vector<int> selected_;
  arrow::ArrayVector chunk_;
  std::vector<WidenedArray> widened_;
  /// The current chunk's columns that have been widened.
  std::map<size_t, Cells> cells_;
};

std::unique_ptr<ChunkReader> makeParquetReader(Source source);
std::unique_ptr<ChunkReader> makeIpcReader(Source source);

} // namespace shardc::runtime::columnar

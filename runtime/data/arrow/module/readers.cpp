#include "runtime/data/arrow/module/readers.h"

#include <arrow/array.h>
#include <arrow/type.h>

#include <algorithm>

namespace shardc::runtime::columnar {

ChunkReader::ChunkReader(Source source)
    : limit_(source.limit),
      file_(std::make_shared<InputFile>(std::move(source), callbacks_, &pool_)) {}

void ChunkReader::open() {
  const std::shared_ptr<arrow::Schema> schema = callbacks_.guard([&] { return readSchema(); });
  for (const std::shared_ptr<arrow::Field> &field : schema->fields())
    columns_.push_back(describe(*field));
}

void ChunkReader::select(std::vector<int> columns) {
  selected_ = std::move(columns);
  chunk_.resize(selected_.size());
  widened_.resize(selected_.size());
  callbacks_.guard([&] { prepareSelected(); });
}

void ChunkReader::stop() {
  cells_.clear();
  std::ranges::fill(chunk_, nullptr);
  std::ranges::for_each(widened_, &WidenedArray::release);
  stopGroup();
}

void ChunkReader::start(int group) {
  stop();
  callbacks_.guard([&] { startGroup(group); });
}

int64_t ChunkReader::next() {
  cells_.clear();
  std::ranges::for_each(widened_, &WidenedArray::release);
  return callbacks_.guard([&] { return decodeChunk(chunk_); });
}

Cells ChunkReader::cells(size_t selected) {
  // Several inputs may read one column, and widening it again would free what the first was given.
  if (!cells_.contains(selected))
    inColumn(selected, [&] {
      cells_[selected] =
          widened_[selected].widen(chunk_[selected], columns_[selected_[selected]].type,
                                   limit_ / int64_t{sizeof(int64_t)}, pool());
    });
  return cells_.at(selected);
}

void ChunkReader::checkDecodedBytes(int64_t bytes) const {
  if (bytes > limit_)
    check(arrow::Status::OutOfMemory("the file decodes to too many bytes"));
}

void ChunkReader::inColumn(size_t selected, const std::function<void()> &work) {
  try {
    callbacks_.guard(work);
  } catch (Problem &problem) {
    problem.column = columns_[selected_[selected]].name;
    throw;
  }
}

} // namespace shardc::runtime::columnar

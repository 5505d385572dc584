#include "runtime/data/row_buffer.h"

#include "runtime/data/text/plain_cells.h"

#include <cstring>
#include <utility>

namespace shardc::runtime {

void RowBuffer::clear() {
  rows_.clear();
  used_ = 0;
}

void RowBuffer::reserve(size_t bytes) {
  const size_t needed = used_ + bytes + kPlainCellSlack;
  if (needed <= bytes_.size())
    return;
  // Growing in pages inside a larger reservation leaves the spare memory untouched.
  constexpr size_t kPage = 4096;
  if (needed + kPage > bytes_.capacity())
    bytes_.reserve(2 * (needed + kPage));
  bytes_.resize(needed + kPage);
}

void RowBuffer::add(std::string_view text, const Row &origin) {
  reserve(text.size() + 1);
  Row &row = rows_.emplace_back(origin);
  row.offset = used_;
  row.size = static_cast<uint32_t>(text.size());
  std::memcpy(bytes_.data() + used_, text.data(), text.size());
  used_ += text.size();
  bytes_[used_++] = '\n';
}

char *RowBuffer::addEncoded(size_t count, size_t size, Row origin) {
  reserve(count * size);
  origin.size = static_cast<uint32_t>(size);
  origin.isEncoded = true;
  for (size_t index = 0; index < count; ++index) {
    Row &row = rows_.emplace_back(origin);
    row.offset = used_ + index * size;
    row.line = origin.line + static_cast<int64_t>(index);
  }
  return bytes_.data() + std::exchange(used_, used_ + count * size);
}

void RowBuffer::addRows(const RowBuffer &from, std::span<const Row> rows) {
  constexpr size_t kRowsAhead = 8, kCacheLine = 64;
  for (size_t index = 0; index < rows.size(); ++index) {
    // Shuffled rows lie all over a window that is larger than the cache.
    if (index + kRowsAhead < rows.size()) {
      const std::string_view later = from.textOf(rows[index + kRowsAhead]);
      for (size_t offset = 0; offset < later.size(); offset += kCacheLine)
        __builtin_prefetch(&later[offset]);
      __builtin_prefetch(std::to_address(later.end()));
    }
    add(from.textOf(rows[index]), rows[index]);
  }
}

// The rows' bytes are followed by the rows, and then by their count.
std::string_view RowBuffer::serialize() {
  const size_t count = rows_.size(), rowBytes = count * sizeof(Row);
  reserve(rowBytes + sizeof count);
  std::memcpy(bytes_.data() + used_, rows_.data(), rowBytes);
  std::memcpy(bytes_.data() + used_ + rowBytes, &count, sizeof count);
  return {bytes_.data(), used_ + rowBytes + sizeof count};
}

void RowBuffer::takeTrailer(size_t size) {
  size_t count = 0;
  std::memcpy(&count, bytes_.data() + size - sizeof count, sizeof count);
  used_ = size - sizeof count - count * sizeof(Row);
  rows_.resize(count);
  std::memcpy(rows_.data(), bytes_.data() + used_, count * sizeof(Row));
}

} // namespace shardc::runtime

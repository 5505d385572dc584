#include "runtime/data/row_buffer.h"

#include "runtime/data/text/plain_cells.h"

#include <cstring>

namespace shardc::runtime {

void RowBuffer::clear() {
  rows_.clear();
  used_ = 0;
}

void RowBuffer::removeLast() {
  used_ = rows_.back().offset;
  rows_.pop_back();
}

void RowBuffer::add(std::string_view text, uint32_t file, int64_t line) {
  const size_t needed = used_ + text.size() + 1 + kPlainCellSlack;
  if (needed > bytes_.size()) {
    // Growing in pages inside a larger reservation leaves the spare memory untouched.
    constexpr size_t kPage = 4096;
    if (needed + kPage > bytes_.capacity())
      bytes_.reserve(2 * (needed + kPage));
    bytes_.resize(needed + kPage);
  }
  rows_.push_back(
      {.offset = used_, .size = static_cast<uint32_t>(text.size()), .file = file, .line = line});
  std::memcpy(bytes_.data() + used_, text.data(), text.size());
  used_ += text.size();
  bytes_[used_++] = '\n';
}

} // namespace shardc::runtime

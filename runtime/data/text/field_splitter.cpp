#include "runtime/data/text/field_splitter.h"

#include "ir/support/error.h"
#include "runtime/data/text/byte_lanes.h"
#include "runtime/data/text/csv_fields.h"
#include "runtime/data/text/plain_cells.h"

#include <algorithm>
#include <cstring>

namespace shardc::runtime {

// All separators are found first, so that no cell's parsing waits for the one before it.
bool FieldSplitter::splitAtSeparators(std::string_view row, char separator, size_t width) {
  const char *start = std::to_address(row.begin()), *const end = start + row.size();
  std::string_view *cell = cells_.data(), *const last = cell + width - 1;
  uint64_t anyOdd = 0;
  for (const char *block = start; block < end && cell <= last; block += kBytesAtOnce) {
    uint64_t separators = 0, odd = 0;
#pragma GCC unroll 4
    for (int lane = 0; lane < kBytesAtOnce; lane += kLanes) {
      SignedLanes bytes;
      std::memcpy(&bytes, block + lane, kLanes);
      separators |= bitsOf(bytes == static_cast<signed char>(separator)) << lane;
      odd |= bitsOf(bytes <= '"') << lane; // Bytes beyond ASCII are negative.
    }
    const uint64_t inRow = ~uint64_t{0} >> std::max<ptrdiff_t>(kBytesAtOnce - (end - block), 0);
    anyOdd |= odd & ~separators & inRow;
    for (separators &= inRow; separators != 0; separators &= separators - 1) {
      const char *const stop = block + std::countr_zero(separators);
      *cell++ = {start, stop};
      start = stop + 1;
    }
  }
  *cell = {start, end};
  isPlain_ = anyOdd == 0 && cell == last;
  return cell == last;
}

bool FieldSplitter::splitAtPairs(std::string_view row, char separator, size_t width) {
  bool fits = splitAtSeparators(row, separator, 2 * width - 1);
  for (size_t field = 1; fits && field < width; ++field) {
    fits = cells_[2 * field - 1].empty();
    cells_[field] = cells_[2 * field];
  }
  isPlain_ &= fits;
  return fits;
}

bool FieldSplitter::splitQuoted(std::string_view row, CsvDialect dialect, size_t width) {
  // With room for the whole row, no cell moves.
  unquoted_.resize(std::max(unquoted_.size(), row.size() + kPlainCellSlack));
  char *spare = unquoted_.data();
  const char *at = row.data(), *const end = at + row.size();
  for (std::string_view &cell : std::span(cells_).first(width)) {
    const Field field = at <= end ? firstField({at, end}, dialect, scratch_) : Field();
    if (field.end == nullptr)
      return false;
    cell = {spare, field.text.size()};
    spare = std::ranges::copy(field.text, spare).out;
    *spare++ = '\n';
    at = field.end + dialect.separatorSize();
  }
  return at > end;
}

std::span<const std::string_view> FieldSplitter::split(std::string_view row,
                                                       const CsvLayout &layout) {
  // A row with too many fields is noticed only at the end of a block.
  cells_.resize(std::max(cells_.size(), 2 * layout.width + kBytesAtOnce));
  const std::span<std::string_view> cells = std::span(cells_).first(layout.width);
  bool fits = layout.isDoubled ? splitAtPairs(row, layout.separator, layout.width)
                               : splitAtSeparators(row, layout.separator, layout.width);
  // The scan has looked for the usual quote only.
  if (isPlain_ && layout.quote <= '"' && layout.escape == '\0')
    return cells;
  const auto has = [row](char c) { return c != '\0' && row.find(c) != std::string_view::npos; };
  if (has(layout.quote) || has(layout.escape) || (layout.isDoubled && !fits))
    fits = splitQuoted(row, layout.dialect(), layout.width);
  else if (fits)
    std::ranges::transform(cells, cells.begin(), trimmed);
  if (fits)
    return cells;
  checkFields(row, layout, "");
  throw internalError("a well-formed row was refused");
}

} // namespace shardc::runtime

#include "ir/core/keyed_rows.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <numeric>

namespace shardc::ir {

static size_t bytesOfIdAndRow(const Parameter &table) {
  return sizeof(uint64_t) + table.width() * sizeof(float);
}

KeyedRows KeyedRows::of(const Parameter &table) {
  const size_t count = table.initial.size() / bytesOfIdAndRow(table);
  return {.ids = table.initial.as<uint64_t>().take_front(count),
          .values = table.initial.as<float>().take_back(count * table.width())};
}

Bytes KeyedRows::packed() const {
  const size_t idBytes = ids.size() * sizeof(uint64_t), valueBytes = values.size() * sizeof(float);
  std::vector<char> bytes(idBytes + valueBytes);
  std::copy_n(reinterpret_cast<const char *>(ids.data()), idBytes, bytes.data());
  std::copy_n(reinterpret_cast<const char *>(values.data()), valueBytes, bytes.data() + idBytes);
  return Bytes::own(std::move(bytes));
}

Bytes keyedByPosition(llvm::ArrayRef<float> values, int64_t width) {
  std::vector<uint64_t> ids(values.size() / width);
  std::iota(ids.begin(), ids.end(), uint64_t{0});
  return KeyedRows{.ids = ids, .values = values}.packed();
}

std::optional<std::string> keyedRowsProblem(const Parameter &table) {
  if (table.initial.size() % bytesOfIdAndRow(table) != 0)
    return fmt::format("{} bytes of values, but each id with its row takes {}",
                       table.initial.size(), bytesOfIdAndRow(table));
  const llvm::ArrayRef<uint64_t> ids = KeyedRows::of(table).ids;
  if (const auto *id = std::ranges::adjacent_find(ids, std::greater_equal()); id != ids.end())
    return fmt::format("the id {} after {}, but its ids must ascend", id[1], id[0]);
  return std::nullopt;
}

} // namespace shardc::ir

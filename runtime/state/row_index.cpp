#include "runtime/state/row_index.h"

#include "ir/core/placement.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>

namespace shardc::runtime {

namespace {

struct HashOfId {
  size_t operator()(PackedId id) const {
    return absl::Hash<uint64_t>()(std::bit_cast<uint64_t>(id));
  }
};

struct SameId {
  bool operator()(PackedId a, PackedId b) const {
    return std::bit_cast<uint64_t>(a) == std::bit_cast<uint64_t>(b);
  }
};

using Map = absl::flat_hash_map<PackedId, uint32_t, HashOfId, SameId>;

} // namespace

/// Many maps, so that a rehash stalls a step, and doubles memory, for only a small part of the ids.
struct RowIndex::Maps {
  static constexpr size_t kCount = 256;
  std::array<Map, kCount> all;

  // By the high bits, since the low ones choose the server.
  Map &of(int64_t id) { return all[ir::virtualShardOf(id) * kCount / ir::kVirtualShards]; }
};

RowIndex::RowIndex() : maps_(std::make_unique<Maps>()) {}
RowIndex::~RowIndex() = default;

void RowIndex::find(llvm::ArrayRef<int64_t> ids, int64_t *indices) const {
  constexpr size_t kLookAhead = 8;
  for (size_t position = 0; position < ids.size(); ++position) {
    if (position + kLookAhead < ids.size()) {
      const int64_t later = ids[position + kLookAhead];
      maps_->of(later).prefetch(std::bit_cast<PackedId>(later));
    }
    const Map &map = maps_->of(ids[position]);
    const auto found = map.find(std::bit_cast<PackedId>(ids[position]));
    indices[position] = found == map.end() ? kAbsent : found->second;
  }
}

int64_t RowIndex::add(int64_t id) {
  const auto [entry, isNew] =
      maps_->of(id).try_emplace(std::bit_cast<PackedId>(id), static_cast<uint32_t>(size_));
  size_ += isNew ? 1 : 0;
  return entry->second;
}

std::vector<IndexedRow> RowIndex::sorted() const {
  std::vector<IndexedRow> rows;
  rows.reserve(size_);
  for (const Map &map : maps_->all)
    for (const auto &[id, index] : map)
      rows.push_back({.packedId = id, .index = index});
  std::ranges::sort(rows, {}, [](const IndexedRow &row) { return row.id(); });
  return rows;
}

} // namespace shardc::runtime

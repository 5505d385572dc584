#include "runtime/params/row_index.h"

#include <algorithm>
#include <iterator>
#include <utility>
#include <vector>

namespace shardc::runtime {

using namespace ir::row_index;

static_assert(sizeof(IndexedRow) == kCellBytes);

IndexedRow *RowIndex::Part::home(uint64_t hash) const {
  return cells.data() + ((hash >> 32) * cells.size() >> 32);
}

IndexedRow *RowIndex::Part::after(IndexedRow *cell) const {
  return cell + 1 == cells.end() ? cells.begin() : cell + 1;
}

IndexedRow *RowIndex::Part::cellFor(uint64_t id, uint64_t hash) const {
  IndexedRow *cell = home(hash);
  while (!cell->isNone() && cell->id() != id)
    cell = after(cell);
  return cell;
}

// Cells lie in the order of their hashes at any size, so this reads and writes in sequence.
void RowIndex::Part::resize(size_t count) {
  const Allocation oldMemory = std::exchange(memory, allocateHost(count * sizeof(IndexedRow)));
  const llvm::ArrayRef<IndexedRow> old = cells;
  cells = {reinterpret_cast<IndexedRow *>(memory.get()), count};
  for (const IndexedRow &row : old)
    if (!row.isNone())
      *cellFor(row.id(), scrambled(row.id())) = row;
}

RowIndex::RowIndex() {
  for (Part &part : parts_)
    part.resize(kLeastCells);
}

int64_t RowIndex::find(int64_t id) const {
  const uint64_t hash = scrambled(id);
  return parts_[hash % kParts].cellFor(id, hash)->index();
}

void RowIndex::find(llvm::ArrayRef<int64_t> ids, int64_t *indices) const {
  constexpr size_t kLookAhead = 16, kCellsInALine = 5;
  for (size_t position = 0; position < ids.size(); ++position) {
    if (position + kLookAhead < ids.size()) {
      const uint64_t hash = scrambled(ids[position + kLookAhead]);
      const Part &part = parts_[hash % kParts];
      const IndexedRow *cell = part.home(hash);
      __builtin_prefetch(cell);
      __builtin_prefetch(cell + std::min<size_t>(kCellsInALine, part.cells.end() - cell));
    }
    indices[position] = find(ids[position]);
  }
}

void RowIndex::insert(int64_t id, int64_t index) {
  const uint64_t hash = scrambled(id);
  Part &part = parts_[hash % kParts];
  if (mustGrow(part.used, part.cells.size()))
    part.resize(grown(part.cells.size()));
  *part.cellFor(id, hash) = IndexedRow(id, index);
  ++part.used;
  ++size_;
}

// Moves later cells back into the gap, so that no mark is left to lengthen probes.
void RowIndex::erase(int64_t id) {
  const uint64_t hash = scrambled(id);
  Part &part = parts_[hash % kParts];
  const auto distance = [&](const IndexedRow *from, const IndexedRow *to) {
    return to - from + (to < from ? std::ssize(part.cells) : 0);
  };
  IndexedRow *gap = part.cellFor(id, hash);
  for (IndexedRow *cell = part.after(gap); !cell->isNone(); cell = part.after(cell))
    if (distance(part.home(scrambled(cell->id())), cell) >= distance(gap, cell)) {
      *gap = *cell;
      gap = cell;
    }
  *gap = {};
  --part.used;
  --size_;
}

void RowIndex::reserve(int64_t count) {
  const size_t cells = count / kParts * 3 / 2;
  for (Part &part : parts_)
    if (cells > part.cells.size())
      part.resize(cells);
}

std::vector<IndexedRow> RowIndex::list() const {
  std::vector<IndexedRow> rows;
  rows.reserve(size_);
  for (const Part &part : parts_)
    std::ranges::remove_copy_if(part.cells, std::back_inserter(rows), &IndexedRow::isNone);
  return rows;
}

} // namespace shardc::runtime

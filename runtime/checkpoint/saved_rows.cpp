#include "runtime/checkpoint/saved_rows.h"

#include "ir/forms/damage.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>

namespace shardc::runtime::checkpoint {

Error idsInDisorder(const Contents &contents, const std::string &table) {
  return ir::damaged(contents.folder, "the ids of '{}' are out of order, or one is saved twice",
                     table);
}

namespace {

/// Copies a slice's rows to a shard, with the state that both have.
class RowCopier {
public:
  RowCopier(const Contents &contents, const SavedSlice &slice, const Shard &shard,
            ProgressMeter &meter) {
    const ir::Parameter &wanted = shard.parameter();
    const int64_t width = shard.width(), slots = 1 + std::ssize(wanted.state);
    const auto add = [&](const std::string &tensor, int64_t each, int64_t offset) {
      columns_.push_back({contents.reader<float>(slice, tensor, meter), each, offset});
    };
    add(slice.weights, slice.unit, 0);
    for (int64_t slot = 1; slot < slots; ++slot)
      if (const auto found = slice.state.find(wanted.state[slot - 1]); found != slice.state.end())
        add(found->second, slice.unit, slot * width);
    for (int64_t kind = 0; kind < std::ssize(wanted.rowState); ++kind)
      if (const auto found = slice.rowState.find(wanted.rowState[kind]);
          found != slice.rowState.end())
        add(found->second, 1, slots * width + kind);
  }

  void copy(int64_t position, float *row) {
    for (Column &column : columns_)
      std::ranges::copy(column.values.read(position * column.width, column.width),
                        row + column.offset);
  }
  /// For a dense shard, which may hold only some of a row's weights.
  void copyPart(int64_t position, int64_t first, int64_t count, float *to) {
    for (Column &column : columns_)
      std::ranges::copy(column.values.read(position * column.width + first, count),
                        to + column.offset);
  }

private:
  /// A tensor with `width` values for each row, and where in the shard's row they go.
  struct Column {
    TensorReader<float> values;
    int64_t width, offset;
  };

  std::vector<Column> columns_;
};

class HashedLoader {
public:
  HashedLoader(const Contents &contents, const ir::Parameter &saved, const Shard &shard,
               ProgressMeter &meter)
      : contents_(contents), saved_(saved), shard_(shard), table_(*shard.hashed()), meter_(meter) {}

  void run() {
    const SliceMap &map = contents_.maps.at(saved_.name);
    // The newest come first, so that no row is loaded and then changed or removed.
    std::vector<const SavedSlice *> slices = map.changes();
    llvm::append_range(slices, map.slices());
    for (const SavedSlice *slice : slices) {
      table_.setUpdates(std::max(table_.updates(), slice->updates));
      // The counts decide the index's size, so check them against the files first.
      contents_.reader<uint64_t>(*slice, slice->ids, meter_);
    }
    table_.reserveForTable(map.units());
    for (const SavedSlice *slice : slices) {
      const bool isNewest = map.isNewest(*slice);
      loadRows(*slice, isNewest);
      if (isNewest && table_.counters() != nullptr && !slice->counters.empty())
        loadCounters(*slice);
      if (!slice->removed.empty())
        noteRemoved(*slice);
    }
  }

private:
  void noteRemoved(const SavedSlice &slice) {
    TensorReader<uint64_t> ids = contents_.reader<uint64_t>(slice, slice.removed, meter_);
    for (int64_t position = 0; position < slice.removedCount; ++position)
      if (const auto id = static_cast<int64_t>(ids.at(position));
          table_.owns(id) && removed_.find(id) == RowIndex::kAbsent)
        removed_.insert(id, 0);
  }

  void loadRows(const SavedSlice &slice, bool isNewest) {
    TensorReader<uint64_t> ids = contents_.reader<uint64_t>(slice, slice.ids, meter_);
    std::optional<TensorReader<uint64_t>> stamps;
    if (!slice.stamps.empty())
      stamps = contents_.reader<uint64_t>(slice, slice.stamps, meter_);
    RowCopier copier(contents_, slice, shard_, meter_);

    // Few enough that the cells of the index, once looked at, stay in the cache until they are set.
    constexpr int64_t kAtOnce = 2048;
    std::vector<int64_t> owned, positions, known;
    for (int64_t first = 0; first < slice.slice.count; first += kAtOnce) {
      owned.clear();
      positions.clear();
      for (int64_t position = first; position < std::min(first + kAtOnce, slice.slice.count);
           ++position) {
        const uint64_t id = ids.at(position);
        if (position > 0 && ids.at(position - 1) >= id)
          throw idsInDisorder(contents_, saved_.name);
        if (table_.owns(static_cast<int64_t>(id))) {
          owned.push_back(static_cast<int64_t>(id));
          positions.push_back(position);
        }
      }
      known.resize(owned.size());
      table_.index().find(owned, known.data());
      for (const auto [id, position, twin] : llvm::zip(owned, positions, known)) {
        if (twin != RowIndex::kAbsent && isNewest)
          throw idsInDisorder(contents_, saved_.name);
        if (twin != RowIndex::kAbsent ||
            (removed_.size() > 0 && removed_.find(id) != RowIndex::kAbsent))
          continue;
        // A row of unknown age counts as just used, or it could expire at once.
        float *row = shard_.row(table_.add(id, stamps ? stampFrom(stamps->at(position))
                                                      : HashedRows::lastStampOf(table_.updates())));
        copier.copy(position, row);
      }
      meter_.add(kAtOnce * shard_.rowStride() * ir::sizeOf(ir::DType::F32));
    }
  }

  void loadCounters(const SavedSlice &slice) {
    TensorReader<uint64_t> words = contents_.reader<uint64_t>(slice, slice.counters, meter_);
    for (int64_t position = 0; position < slice.counterCount; ++position) {
      const llvm::ArrayRef<uint64_t> counter =
          words.read(position * kWordsInACounter, kWordsInACounter);
      meter_.add(kWordsInACounter * sizeof(uint64_t));
      const auto id = static_cast<int64_t>(counter[0]);
      if (!table_.owns(id))
        continue;
      if (table_.counters()->index().find(id) != RowIndex::kAbsent)
        throw idsInDisorder(contents_, saved_.name);
      table_.addCounter(id, counter[1], stampFrom(counter[2]));
    }
  }

  /// Eviction relies on no stamp being later than that of a row made for the next update.
  IdSlots::Stamp stampFrom(uint64_t saved) const {
    return std::clamp(saved, HashedRows::kBeforeTraining, table_.stampOfNewRow());
  }

  const Contents &contents_;
  const ir::Parameter &saved_;
  const Shard &shard_;
  HashedRows &table_;
  ProgressMeter &meter_;
  /// By the layers so far.
  RowIndex removed_;
};

} // namespace

void loadHashedRows(const Contents &contents, const ir::Parameter &saved, const Shard &shard,
                    ProgressMeter &meter) {
  HashedLoader(contents, saved, shard, meter).run();
}

void loadChangedRows(const Contents &contents, const ir::Parameter &saved, const Shard &shard,
                     ProgressMeter &meter) {
  const ir::Slice own = shard.slice();
  for (const SavedSlice *slice : llvm::reverse(contents.maps.at(saved.name).changes())) {
    TensorReader<uint64_t> ids = contents.reader<uint64_t>(*slice, slice->ids, meter);
    RowCopier copier(contents, *slice, shard, meter);
    for (int64_t position = 0; position < slice->slice.count; ++position) {
      if (std::cmp_greater_equal(ids.at(position), saved.rows()))
        throw idsInDisorder(contents, saved.name);
      const auto row = static_cast<int64_t>(ids.at(position));
      // A model may now read all of what was a table. Its slice is then a run of elements.
      const int64_t start = row * slice->unit, begin = std::max(start, own.first),
                    end = std::min(start + slice->unit, own.first + own.count);
      if (!shard.parameter().isTable && begin < end)
        copier.copyPart(position, begin - start, end - begin, shard.row(0) + (begin - own.first));
      if (const int64_t offset = row - own.first; shard.parameter().isTable && offset >= 0 &&
                                                  offset % own.stride == 0 &&
                                                  offset / own.stride < own.count)
        copier.copy(position, shard.row(offset / own.stride));
      meter.add(slice->unit * ir::sizeOf(ir::DType::F32));
    }
  }
}

} // namespace shardc::runtime::checkpoint

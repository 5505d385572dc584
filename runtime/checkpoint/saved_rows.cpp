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

class HashedLoader {
public:
  HashedLoader(const Contents &contents, const ir::Parameter &saved, const Shard &shard,
               ProgressMeter &meter)
      : contents_(contents), saved_(saved), shard_(shard), table_(*shard.hashed()), meter_(meter) {}

  void run() {
    const std::vector<const SavedSlice *> &slices = contents_.maps.at(saved_.name).slices();
    for (const SavedSlice *slice : slices) {
      table_.setUpdates(std::max(table_.updates(), slice->updates));
      // The counts decide the index's size, so check them against the files first.
      contents_.reader<uint64_t>(*slice, slice->ids, meter_);
    }
    table_.reserveForTable(contents_.maps.at(saved_.name).units());
    for (const SavedSlice *slice : slices) {
      loadRows(*slice);
      if (table_.counters() != nullptr && !slice->counters.empty())
        loadCounters(*slice);
    }
  }

private:
  /// A tensor with `width` values for each row, and where in the shard's row they go.
  struct Column {
    TensorReader<float> values;
    int64_t width, offset;
  };

  std::vector<Column> columnsOf(const SavedSlice &slice) const {
    const ir::Parameter &wanted = shard_.parameter();
    const int64_t width = shard_.width(), slots = 1 + std::ssize(wanted.state);
    std::vector<Column> columns;
    const auto add = [&](const std::string &tensor, int64_t each, int64_t offset) {
      columns.push_back({contents_.reader<float>(slice, tensor, meter_), each, offset});
    };
    add(slice.weights, width, 0);
    for (int64_t slot = 1; slot < slots; ++slot)
      if (const auto found = slice.state.find(wanted.state[slot - 1]); found != slice.state.end())
        add(found->second, width, slot * width);
    for (int64_t kind = 0; kind < std::ssize(wanted.rowState); ++kind)
      if (const auto found = slice.rowState.find(wanted.rowState[kind]);
          found != slice.rowState.end())
        add(found->second, 1, slots * width + kind);
    return columns;
  }

  void loadRows(const SavedSlice &slice) {
    TensorReader<uint64_t> ids = contents_.reader<uint64_t>(slice, slice.ids, meter_);
    std::optional<TensorReader<uint64_t>> stamps;
    if (!slice.stamps.empty())
      stamps = contents_.reader<uint64_t>(slice, slice.stamps, meter_);
    std::vector<Column> columns = columnsOf(slice);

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
        if (twin != RowIndex::kAbsent)
          throw idsInDisorder(contents_, saved_.name);
        // A row of unknown age counts as just used, or it could expire at once.
        float *row = shard_.row(table_.add(id, stamps ? stampFrom(stamps->at(position))
                                                      : HashedRows::lastStampOf(table_.updates())));
        for (Column &column : columns)
          std::ranges::copy(column.values.read(position * column.width, column.width),
                            row + column.offset);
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
};

} // namespace

void loadHashedRows(const Contents &contents, const ir::Parameter &saved, const Shard &shard,
                    ProgressMeter &meter) {
  HashedLoader(contents, saved, shard, meter).run();
}

} // namespace shardc::runtime::checkpoint

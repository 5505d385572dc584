#include "runtime/checkpoint/shard_file.h"

#include "ir/forms/safetensors.h"
#include "runtime/checkpoint/folders.h"

#include <fmt/core.h>
#include <llvm/ADT/STLExtras.h>

namespace shardc::runtime::checkpoint {

namespace {

/// One shard's tensors. Those of 64-bit words come before all shards' floats, to be aligned.
class ShardSaver {
public:
  explicit ShardSaver(const Shard &shard)
      : shard_(shard), parameter_(shard.parameter()), table_(shard.hashed()),
        saved_{.parameter = parameter_.name, .slice = shard.slice(), .unit = unitOf(parameter_)} {}

  const SavedSlice &saved() const { return saved_; }

  void listWords(std::vector<ir::TensorInfo> &tensors) {
    if (table_ == nullptr)
      return;
    saved_.updates = table_->updates();
    saved_.ids = list(tensors, "#ids", "U64", {saved_.slice.count});
    if (table_->rows().keepsStamps())
      saved_.stamps = list(tensors, "#stamps", "U64", {saved_.slice.count});
    if (const IdSlots *counters = table_->counters()) {
      saved_.counterCount = counters->index().size();
      saved_.counters = list(tensors, "#counters", "U64", {saved_.counterCount, kWordsInACounter});
    }
  }

  void listFloats(std::vector<ir::TensorInfo> &tensors) {
    ir::Ints shape{saved_.slice.count};
    if (parameter_.isTable)
      shape.push_back(shard_.width());
    saved_.weights = list(tensors, "", "F32", shape);
    for (const std::string &slot : parameter_.state)
      saved_.state[slot] = list(tensors, "." + slot, "F32", shape);
    for (const std::string &slot : parameter_.rowState)
      saved_.rowState[slot] = list(tensors, "." + slot, "F32", {saved_.slice.count});
  }

  void writeWords(ir::SafetensorsWriter &writer, ProgressMeter &meter) {
    if (table_ == nullptr)
      return;
    const auto write = [&](llvm::ArrayRef<uint64_t> words) {
      writer.writeValues(words);
      meter.add(std::ssize(words) * int64_t{sizeof(uint64_t)});
    };
    order_.reserve(saved_.slice.count);
    table_->index().forEachSortedRun([&](llvm::ArrayRef<IndexedRow> run) {
      for (const IndexedRow &row : run) {
        write(row.id());
        order_.push_back(static_cast<uint32_t>(row.index()));
      }
    });
    if (table_->rows().keepsStamps())
      for (const uint32_t index : order_)
        write(table_->rows().stampAt(index));
    if (const IdSlots *counters = table_->counters())
      counters->index().forEachSortedRun([&](llvm::ArrayRef<IndexedRow> run) {
        for (const IndexedRow &row : run)
          write({row.id(), table_->occurrencesAt(row.index()), counters->stampAt(row.index())});
      });
  }

  void writeFloats(ir::SafetensorsWriter &writer, ProgressMeter &meter) const {
    const int64_t width = shard_.width(), slots = 1 + std::ssize(parameter_.state);
    for (int64_t slot = 0; slot < slots; ++slot)
      writeColumns(slot * width, width, writer, meter);
    for (int64_t kind = 0; kind < std::ssize(parameter_.rowState); ++kind)
      writeColumns(slots * width + kind, 1, writer, meter);
  }

private:
  std::string list(std::vector<ir::TensorInfo> &tensors, const std::string &suffix,
                   const char *dtype, ir::Ints shape) const {
    tensors.push_back(
        {.name = encodeName(fmt::format("{}[{}::{}]{}", parameter_.name, saved_.slice.first,
                                        saved_.slice.stride, suffix)),
         .dtype = dtype,
         .shape = std::move(shape)});
    return tensors.back().name;
  }

  void writeColumns(int64_t offset, int64_t width, ir::SafetensorsWriter &writer,
                    ProgressMeter &meter) const {
    constexpr int64_t kLongest = int64_t{1} << 18, kRowsAhead = 16;
    const int64_t rows = table_ == nullptr ? shard_.rows() : std::ssize(order_);
    for (int64_t row = 0; row < rows; ++row) {
      if (row + kRowsAhead < std::ssize(order_))
        __builtin_prefetch(shard_.row(order_[row + kRowsAhead]) + offset);
      const float *values = shard_.row(table_ == nullptr ? row : order_[row]) + offset;
      for (int64_t done = 0; done < width; done += kLongest) {
        const int64_t count = std::min(kLongest, width - done);
        writer.writeValues(llvm::ArrayRef(values + done, count));
        meter.add(count * int64_t{sizeof(float)});
      }
    }
  }

  const Shard &shard_;
  const ir::Parameter &parameter_;
  const HashedRows *table_;
  SavedSlice saved_;
  /// A hashed table's rows by id.
  std::vector<uint32_t> order_;
};

} // namespace

SavedFile writeShardFile(const std::string &folder, const std::string &name,
                         llvm::ArrayRef<const Shard *> shards, ProgressMeter &meter) {
  std::vector<ShardSaver> savers;
  savers.reserve(shards.size());
  std::vector<ir::TensorInfo> tensors;
  for (const Shard *shard : shards)
    savers.emplace_back(*shard).listWords(tensors);
  SavedFile file{.name = name};
  for (ShardSaver &saver : savers) {
    saver.listFloats(tensors);
    file.slices.push_back(saver.saved());
  }

  // What is there can only be left from an attempt that was never committed.
  ir::SafetensorsWriter writer(pathIn(folder, name), IfExists::Replace, tensors);
  for (ShardSaver &saver : savers)
    saver.writeWords(writer, meter);
  for (const ShardSaver &saver : savers) {
    saver.writeFloats(writer, meter);
    meter.report();
  }
  file.digest = writer.commit();
  return file;
}

} // namespace shardc::runtime::checkpoint

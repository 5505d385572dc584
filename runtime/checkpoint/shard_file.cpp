#include "runtime/checkpoint/shard_file.h"

#include "ir/forms/safetensors.h"
#include "runtime/checkpoint/folders.h"

#include <fmt/core.h>
#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace shardc::runtime::checkpoint {

namespace {

/// One shard's tensors. Those of 64-bit words come before all shards' floats, to be aligned.
class ShardSaver {
public:
  ShardSaver(Snapshot &snapshot, int64_t step, ProgressMeter &meter)
      : snapshot_(snapshot), parameter_(snapshot.parameter()), step_(step), meter_(meter),
        saved_{
            .parameter = parameter_.name, .slice = snapshot.slice(), .unit = unitOf(parameter_)} {
    if (snapshot.isPartial())
      saved_.rowsAfter = std::exchange(saved_.slice.count, snapshot.rowCount());
  }

  const SavedSlice &saved() const { return saved_; }

  void listWords(std::vector<ir::TensorInfo> &tensors) {
    saved_.updates = snapshot_.updates();
    if (snapshot_.hasIds())
      saved_.ids = list(tensors, "#ids", "U64", {saved_.slice.count});
    if (snapshot_.hasStamps())
      saved_.stamps = list(tensors, "#stamps", "U64", {saved_.slice.count});
    if (const auto &counters = snapshot_.counters()) {
      saved_.counterCount = std::ssize(*counters);
      saved_.counters = list(tensors, "#counters", "U64", {saved_.counterCount, kWordsInACounter});
    }
    saved_.removedCount = std::ssize(snapshot_.removed());
    if (saved_.removedCount > 0)
      saved_.removed = list(tensors, "#removed", "U64", {saved_.removedCount});
  }

  void listFloats(std::vector<ir::TensorInfo> &tensors) {
    ir::Ints shape{saved_.slice.count};
    if (parameter_.isTable)
      shape.push_back(snapshot_.width());
    saved_.weights = list(tensors, "", "F32", shape);
    for (const std::string &slot : parameter_.state)
      saved_.state[slot] = list(tensors, "." + slot, "F32", shape);
    for (const std::string &slot : parameter_.rowState)
      saved_.rowState[slot] = list(tensors, "." + slot, "F32", {saved_.slice.count});
  }

  void writeWords(ir::SafetensorsWriter &writer) {
    for (const IndexedRow &row : snapshot_.rows()) {
      writer.writeValues<uint64_t>(row.id());
      meter_.add(sizeof(uint64_t));
    }
    if (snapshot_.hasStamps())
      writePart(snapshot_.stamp(), writer);
    if (const auto &counters = snapshot_.counters())
      writer.writeValues<Snapshot::Counter>(*counters);
    writer.writeValues(snapshot_.removed());
  }

  void writeFloats(ir::SafetensorsWriter &writer) {
    const size_t bytes = snapshot_.width() * sizeof(float), slots = 1 + parameter_.state.size();
    for (size_t slot = 0; slot < slots; ++slot)
      writePart({.offset = slot * bytes, .bytes = bytes}, writer,
                /*mustBeFinite=*/slot == 0 && !parameter_.frozen);
    for (size_t kind = 0; kind < parameter_.rowState.size(); ++kind)
      writePart({.offset = slots * bytes + kind * sizeof(float), .bytes = sizeof(float)}, writer);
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

  // An update waits for the chunk that is being read, so chunks are small.
  void writePart(Snapshot::Part part, ir::SafetensorsWriter &writer, bool mustBeFinite = false) {
    constexpr size_t kMostBytes = size_t{32} << 10;
    if (part.bytes == 0)
      return;
    const auto rowsAtOnce = static_cast<int64_t>(std::max<size_t>(kMostBytes / part.bytes, 1));
    std::vector<float> chunk;
    for (int64_t row = 0, rows = snapshot_.rowCount(); row < rows; row += rowsAtOnce)
      for (size_t done = 0; done < part.bytes; done += kMostBytes) {
        const int64_t count = std::min(rowsAtOnce, rows - row);
        const size_t bytes = std::min(kMostBytes, part.bytes - done);
        chunk.resize(count * bytes / sizeof(float));
        snapshot_.read(row, count, {.offset = part.offset + done, .bytes = bytes},
                       reinterpret_cast<char *>(chunk.data()));
        if (mustBeFinite)
          checkFinite(chunk);
        writer.writeValues<float>(chunk);
        meter_.add(count * static_cast<int64_t>(bytes));
      }
  }

  void checkFinite(llvm::ArrayRef<float> weights) const {
    if (!llvm::all_of(weights, [](float weight) { return std::isfinite(weight); }))
      throw failure(fmt::format("step {}", step_),
                    "the parameter '{}' has a weight that is not finite, so it was not saved",
                    parameter_.name)
          .fix("lower `lr`, set `clip_global_norm`, or standardize the inputs");
  }

  Snapshot &snapshot_;
  const ir::Parameter &parameter_;
  int64_t step_;
  ProgressMeter &meter_;
  SavedSlice saved_;
};

} // namespace

SavedFile writeShardFile(const std::string &folder, const std::string &name, int64_t step,
                         llvm::ArrayRef<Snapshot *> snapshots, ProgressMeter &meter) {
  std::vector<ShardSaver> savers;
  savers.reserve(snapshots.size());
  std::vector<ir::TensorInfo> tensors;
  for (Snapshot *snapshot : snapshots)
    savers.emplace_back(*snapshot, step, meter).listWords(tensors);
  SavedFile file{.name = name};
  for (ShardSaver &saver : savers) {
    saver.listFloats(tensors);
    file.slices.push_back(saver.saved());
  }

  // What is there can only be left from an attempt that was never committed.
  ir::SafetensorsWriter writer(pathIn(folder, name), IfExists::Replace, tensors);
  for (ShardSaver &saver : savers)
    saver.writeWords(writer);
  for (ShardSaver &saver : savers) {
    saver.writeFloats(writer);
    meter.report();
  }
  file.digest = writer.commit();
  return file;
}

} // namespace shardc::runtime::checkpoint

#include "ir/forms/binary_form.h"
#include "ir/forms/safetensors.h"
#include "runtime/checkpoint/checkpoint.h"
#include "runtime/checkpoint/folders.h"
#include "runtime/checkpoint/piece_map.h"

#include <llvm/Support/FileSystem.h>

#include <algorithm>
#include <cmath>

namespace shardc::runtime {

using namespace checkpoint;

static llvm::ArrayRef<float> rowOf(const Shard &shard, int64_t row, int64_t slot) {
  return {shard.row(row, slot), static_cast<size_t>(shard.width())};
}

static void checkFinite(const Shard &shard, int64_t step) {
  if (shard.parameter().frozen)
    return;
  for (int64_t row = 0; row < shard.rows(); ++row)
    for (const float weight : rowOf(shard, row, 0))
      if (!std::isfinite(weight))
        throw failure(fmt::format("step {}", step),
                      "the parameter '{}' has a weight that is not finite, so it was not saved",
                      shard.parameter().name)
            .fix("lower `lr`, set `clip_global_norm`, or standardize the inputs");
}

static std::string nameOf(const Shard &shard, const std::string &suffix) {
  return encodeName(fmt::format("{}[{}::{}]{}", shard.parameter().name, shard.piece().first,
                                shard.piece().stride, suffix));
}

/// Appends the shard's tensors in the order of its slots.
static SavedPiece describe(const Shard &shard, std::vector<ir::TensorInfo> &tensors) {
  const ir::Parameter &parameter = shard.parameter();
  const ir::Piece piece = shard.piece();
  const auto addTensor = [&](const std::string &suffix) {
    tensors.push_back({.name = nameOf(shard, suffix),
                       .dtype = "F32",
                       .shape = parameter.isTable ? ir::Ints{piece.count, parameter.width()}
                                                  : ir::Ints{piece.count}});
    return tensors.back().name;
  };
  SavedPiece saved{.parameter = parameter.name,
                   .piece = piece,
                   .unit = unitOf(parameter),
                   .weights = addTensor("")};
  for (const std::string &slot : parameter.state)
    saved.state[slot] = addTensor("." + slot);
  return saved;
}

/// `order` is empty unless the shard is hashed.
static void writeSlots(const Shard &shard, llvm::ArrayRef<IndexedRow> order,
                       ir::SafetensorsWriter &writer) {
  for (int64_t slot = 0; slot <= std::ssize(shard.parameter().state); ++slot)
    for (int64_t row = 0, rows = shard.rows(); row < rows; ++row)
      writer.writeValues(rowOf(shard, order.empty() ? row : order[row].index, slot));
}

std::string writeShards(const std::string &dir, int64_t step, const std::string &owner,
                        llvm::ArrayRef<const Shard *> shards) {
  // An empty piece of a hashed table is saved too: nothing else could show that none is missing.
  std::vector<const Shard *> held = shards;
  std::erase_if(held, [](const Shard *shard) {
    return shard->piece().count == 0 && shard->hashed() == nullptr;
  });
  Record record{.step = step, .file = {.name = owner + ".safetensors"}};
  // All ids come first, so that they are aligned.
  std::vector<ir::TensorInfo> tensors, floats;
  std::vector<std::vector<IndexedRow>> orders(held.size());
  for (const auto [shard, order] : llvm::zip(held, orders)) {
    checkFinite(*shard, step);
    SavedPiece &saved = record.file.pieces.emplace_back(describe(*shard, floats));
    if (shard->hashed() == nullptr)
      continue;
    saved.ids = nameOf(*shard, "#ids");
    tensors.push_back({.name = saved.ids, .dtype = "U64", .shape = {shard->rows()}});
    order = shard->hashed()->index().sorted();
  }
  llvm::append_range(tensors, floats);
  if (held.empty())
    return printRecord(record);

  // What is there can only be left from an attempt that was never committed.
  const std::string folder = prepareFolder(dir, step);
  ir::SafetensorsWriter writer(pathIn(folder, record.file.name), IfExists::Replace, tensors);
  for (const std::vector<IndexedRow> &order : orders)
    for (const IndexedRow &row : order)
      writer.writeValues<uint64_t>(row.id());
  for (const auto [shard, order] : llvm::zip(held, orders))
    writeSlots(*shard, order, writer);
  record.file.digest = writer.commit();
  syncFolder(folder);
  return printRecord(record);
}

static Error cannotCommit(const std::string &folder, const std::string &cause) {
  return failure(folder, "this checkpoint was not committed: {}", cause)
      .fix("check that all processes run one plan and write to one shared --out folder");
}

static std::vector<SavedFile> filesOf(llvm::ArrayRef<std::string> records,
                                      const std::string &folder, int64_t step) {
  std::vector<SavedFile> files;
  for (const std::string &text : records) {
    Record record;
    try {
      record = parseRecord(text, folder);
    } catch (const Error &) {
      throw cannotCommit(folder, "a process sent a record that cannot be read");
    }
    const SavedFile &file = record.file;
    if (record.step != step)
      throw cannotCommit(folder, fmt::format("{} is from step {}", file.name, record.step));
    if (file.pieces.empty())
      continue;
    if (uint64_t size = 0; llvm::sys::fs::file_size(pathIn(folder, file.name), size) ||
                           std::cmp_not_equal(size, file.digest.size))
      throw cannotCommit(folder, fmt::format("{} is not there as it was written", file.name));
    files.push_back(std::move(record.file));
  }
  std::ranges::sort(files, {}, &SavedFile::name);
  if (const auto twin = std::ranges::adjacent_find(files, {}, &SavedFile::name);
      twin != files.end())
    throw cannotCommit(folder, fmt::format("two processes wrote {}", twin->name));
  return files;
}

static SavedFile writePlan(ir::Module plan, const std::string &folder) {
  for (ir::Parameter &parameter : plan.parameters)
    parameter.initial = {};
  const std::string name = "model.plan";
  ir::writeBinary(plan, pathIn(folder, name), IfExists::Replace);
  const Bytes written = readFile(pathIn(folder, name));
  return {
      .name = name,
      .digest = {.size = std::ssize(written.view()), .checksum = ir::checksumOf(written.view())}};
}

void commitCheckpoint(const std::string &dir, const ir::Module &plan, TrainingPosition position,
                      const Statistics &statistics, llvm::ArrayRef<std::string> records) {
  const std::string folder = prepareFolder(dir, position.step);
  Manifest manifest{.position = position,
                    .statistics = statistics,
                    .shards = filesOf(records, folder, position.step)};
  mapPieces(plan, manifest.shards,
            [&](const std::string &problem) { return cannotCommit(folder, problem); });
  manifest.plan = writePlan(plan, folder);
  // The manifest's name must not reach the disk before the names that it lists.
  syncFolder(folder);
  writeFile(pathIn(folder, kManifestName), printManifest(manifest), IfExists::Refuse);
  syncFolder(folder);
  syncFolder(pathIn(folder, ".."));
}

} // namespace shardc::runtime

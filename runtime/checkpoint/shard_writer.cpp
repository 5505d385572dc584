#include "runtime/checkpoint/shard_writer.h"

#include "runtime/checkpoint/folders.h"
#include "runtime/checkpoint/shard_file.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/ScopeExit.h>
#include <unistd.h>

namespace shardc::runtime {

using namespace checkpoint;

// Together these bound what a reader does beyond reading the rows once.
constexpr size_t kMostBases = 8;
constexpr int64_t kRowsForAChange = 4, kRowsForAllChanges = 2;
/// A smaller table is written whole, which costs less than keeping its bases.
constexpr int64_t kLeastBytesToExtend = int64_t{1} << 20;

/// How many changes are worth listing until the next checkpoint.
static int64_t mostChangesOf(const Shard &shard) {
  const int64_t rows = shard.slice().count;
  const bool isWorthIt = shard.parameter().isTable && shard.rows() < RowIndex::kMostRows &&
                         ir::storedBytes(shard.parameter(), rows) >= kLeastBytesToExtend;
  return isWorthIt ? rows / kRowsForAChange : 0;
}

std::set<std::string> ShardWriter::tablesToExtend(llvm::ArrayRef<const Shard *> shards) const {
  std::map<std::string, int64_t> changesInBases;
  for (const SavedFile &file : current_.files)
    for (const SavedSlice &saved : file.slices)
      changesInBases[saved.parameter] +=
          saved.layer > 0 ? saved.slice.count + saved.removedCount : 0;
  std::set<std::string> tables;
  for (const Shard *shard : shards) {
    const auto earlier = changesInBases.find(shard->parameter().name);
    const RowChanges *changes = shard->journal().changes();
    if (current_.files.size() <= kMostBases && earlier != changesInBases.end() &&
        changes != nullptr &&
        earlier->second + changes->size() <= shard->slice().count / kRowsForAllChanges)
      tables.insert(earlier->first);
  }
  return tables;
}

std::vector<SavedFile> ShardWriter::linkBases(const std::set<std::string> &tables,
                                              int64_t step) const {
  const std::string from = checkpointFolder(dir_, current_.step), to = prepareFolder(dir_, step);
  std::vector<SavedFile> bases;
  for (SavedFile file : current_.files) {
    std::erase_if(file.slices,
                  [&](const SavedSlice &saved) { return !tables.contains(saved.parameter); });
    if (file.slices.empty())
      continue;
    const std::string source = pathIn(from, file.name);
    if (file.name == owner_ + ".safetensors")
      file.name = fmt::format("{}.{}.safetensors", owner_, current_.step);
    if (::link(source.c_str(), pathIn(to, file.name).c_str()) != 0) {
      for (const SavedFile &linked : bases)
        ::unlink(pathIn(to, linked.name).c_str());
      return {};
    }
    bases.push_back(std::move(file));
  }
  return bases;
}

void ShardWriter::begin(int64_t step, llvm::ArrayRef<const Shard *> shards) {
  // An empty slice of a hashed table is saved too: nothing else could show that none is missing.
  std::vector<const Shard *> held = shards;
  std::erase_if(held, [](const Shard *shard) {
    return shard->slice().count == 0 && shard->hashed() == nullptr;
  });
  const std::set<std::string> extended = tablesToExtend(held);
  current_ = {.step = step,
              .files = held.empty() ? std::vector<SavedFile>() : linkBases(extended, step)};
  for (const Shard *shard : held) {
    std::optional<RowChanges> changes =
        shard->journal().restart(seesChanges_ ? mostChangesOf(*shard) : 0);
    if (current_.files.empty() || !extended.contains(shard->parameter().name))
      changes.reset();
    if (!changes || !shard->parameter().frozen)
      snapshots_.emplace_back(*shard, std::move(changes), dir_);
  }
}

std::string ShardWriter::write(const OnProgress &onProgress) {
  // Without its own file, this checkpoint is no base for another.
  SaveReport report = std::exchange(current_, {});
  const auto release = llvm::make_scope_exit([&] { snapshots_.clear(); });
  const std::string folder = checkpointFolder(dir_, report.step);
  if (!snapshots_.empty()) {
    std::map<std::string, int64_t> layers;
    for (const SavedFile &base : report.files)
      for (const SavedSlice &saved : base.slices)
        ++layers[saved.parameter];
    std::vector<Snapshot *> sorted;
    for (Snapshot &snapshot : snapshots_)
      sorted.emplace_back(&snapshot)->sortById();
    ProgressMeter meter(onProgress);
    report.files.push_back(
        writeShardFile(folder, owner_ + ".safetensors", report.step, sorted, meter));
    for (SavedSlice &saved : report.files.back().slices)
      saved.layer = layers[saved.parameter];
  }
  if (!report.files.empty())
    syncFolder(folder);
  current_ = std::move(report);
  return printSaveReport(current_);
}

} // namespace shardc::runtime

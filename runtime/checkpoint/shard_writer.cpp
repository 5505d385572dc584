#include "runtime/checkpoint/shard_writer.h"

#include "runtime/checkpoint/folders.h"
#include "runtime/checkpoint/shard_file.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/ScopeExit.h>
#include <llvm/Support/FileSystem.h>
#include <unistd.h>

#include <utility>

namespace shardc::runtime {

using namespace checkpoint;

constexpr size_t kMostBases = 8;
constexpr int64_t kRowsForAChange = 4;
/// A smaller table is written whole, which costs less than keeping its bases.
constexpr int64_t kLeastBytesToExtend = int64_t{1} << 20;

/// How many changes are worth listing until the next checkpoint.
static int64_t mostChangesOf(const Shard &shard) {
  const int64_t rows = shard.slice().count;
  const bool isWorthIt = shard.parameter().isTable && shard.rows() < RowIndex::kMostRows &&
                         ir::storedBytes(shard.parameter(), rows) >= kLeastBytesToExtend;
  return isWorthIt ? rows / kRowsForAChange : 0;
}

static int64_t wholeBytesOf(const Shard &shard) {
  int64_t words = 0;
  if (const HashedRows *table = shard.hashed()) {
    words = table->index().size() * (table->rows().keepsStamps() ? 2 : 1);
    words +=
        table->counters() != nullptr ? table->counters()->index().size() * kWordsInACounter : 0;
  }
  return ir::storedBytes(shard.parameter(), shard.slice().count) +
         words * int64_t{sizeof(uint64_t)};
}

// A base keeps its stale parts too, which take disk and which every reader checks. So the bases and
// what is written whole may be at most twice a whole checkpoint.
std::set<std::string> ShardWriter::tablesToExtend(llvm::ArrayRef<const Shard *> shards) const {
  std::set<std::string> tables;
  int64_t allowance = 0;
  for (const Shard *shard : shards) {
    const bool extends = shard->journal().changes() != nullptr;
    if (extends)
      tables.insert(shard->parameter().name);
    allowance += (extends ? 2 : 1) * wholeBytesOf(*shard);
  }
  size_t bases = 0;
  for (const SavedFile &file : current_.files)
    if (llvm::any_of(file.slices,
                     [&](const SavedSlice &saved) { return tables.contains(saved.parameter); })) {
      ++bases;
      allowance -= file.digest.size;
    }
  return bases <= kMostBases && allowance >= 0 ? tables : std::set<std::string>();
}

// Reading a base again would cost about as much as writing it anew.
bool ShardWriter::isAsWritten(const std::string &path, const SavedFile &file) const {
  llvm::sys::fs::file_status status;
  return !llvm::sys::fs::status(path, status) &&
         std::cmp_equal(status.getSize(), file.digest.size) &&
         status.getLastModificationTime() == writtenAt_.lookup(file.digest.checksum);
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
    if (!isAsWritten(source, file) || ::link(source.c_str(), pathIn(to, file.name).c_str()) != 0) {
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
    if (report.files.size() == 1)
      writtenAt_.clear();
    llvm::sys::fs::file_status status;
    if (const SavedFile &own = report.files.back();
        !llvm::sys::fs::status(pathIn(folder, own.name), status))
      writtenAt_[own.digest.checksum] = status.getLastModificationTime();
  }
  if (!report.files.empty())
    syncFolder(folder);
  current_ = std::move(report);
  return printSaveReport(current_);
}

} // namespace shardc::runtime

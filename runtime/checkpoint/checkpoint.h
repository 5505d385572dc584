#pragma once

#include "ir/core/module.h"
#include "ir/support/files.h"
#include "runtime/checkpoint/named_numbers.h"
#include "runtime/data/files/data_record.h"
#include "runtime/data/statistics.h"
#include "runtime/params/shard.h"

#include <llvm/ADT/ArrayRef.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

/// A run's folder holds a `checkpoint-<step>/` for each checkpoint. docs/reference/formats.md has
/// the layout.
namespace shardc::runtime {

/// Where the next batch is.
struct TrainingPosition {
  int64_t step = 0, examples = 0, epoch = 0, batchInEpoch = 0;
  /// In mid-epoch, one trainer's position in its rows. A checkpoint keeps every trainer's in
  /// `data()`.
  ReadPosition read;
  /// That trainer's position when the previous epoch ended. Never stored.
  ReadPosition endOfLastEpoch;

  bool operator==(const TrainingPosition &) const = default;
};

/// Writes the manifest, provided that the slices in the reports of all processes' ShardWriters
/// cover each parameter exactly once. Returns the checkpoint's lineage, which is a new one unless
/// `lineage` is given.
uint64_t commitCheckpoint(const std::string &dir, const ir::Module &plan, TrainingPosition position,
                          const Statistics &statistics, llvm::ArrayRef<std::string> reports,
                          const NamedNumbers &numbers = {},
                          const std::optional<DataRecord> &data = {},
                          std::optional<uint64_t> lineage = {});

/// Replaces or adds these numbers in a committed checkpoint, all at once.
void amendCheckpoint(const std::string &dir, int64_t step, const NamedNumbers &numbers);

/// The number that names the checkpoint with a run's best weights, where `early_stop` ranks them.
inline constexpr const char *kBestStep = "best_step";

/// Whether `Checkpoint::open` would find a checkpoint to read.
bool hasCheckpoint(const std::string &dir);

/// The steps of the committed checkpoints in a run's folder, ascending.
std::vector<int64_t> checkpointSteps(const std::string &dir);
std::string checkpointFolder(const std::string &dir, int64_t step);

/// Removes all checkpoints but the `count` newest (at least 1) and that of `bestStep` (0 for none),
/// and uncommitted attempts older than the newest. Each checkpoint is whole or absent at every
/// moment.
void keepNewestCheckpoints(const std::string &dir, int64_t count, int64_t bestStep = 0);

/// Removes every attempt that was not committed. No process may be saving.
void discardUncommitted(const std::string &dir);

namespace checkpoint {
class Contents;
} // namespace checkpoint

/// A committed checkpoint, whose files are all there with their sizes. A file's content is
/// checked when it is first needed. Cheap to copy, and safe to use from several threads.
class Checkpoint {
public:
  /// Opens the best checkpoint in a run's folder, which is the newest unless that names another as
  /// best. Opens `dir` itself if it is a checkpoint's folder.
  static Checkpoint open(const std::string &dir);
  /// Opens the checkpoint from which the run in `dir` resumes.
  static Checkpoint openNewest(const std::string &dir);

  const std::string &folder() const;
  TrainingPosition position() const;
  const Statistics &statistics() const;
  const NamedNumbers &numbers() const;
  /// Empty in a checkpoint of release 0.1.0.
  const std::optional<DataRecord> &data() const;
  /// Names a first checkpoint and all that descend from it, by `--resume` or `--init-from`.
  uint64_t lineage() const;
  /// The plan that was trained, without its initial values.
  const ir::Module &plan() const;

  /// Checks every file's content.
  void verify(const OnProgress &onProgress = {}) const;
  /// Throws what `load` would for any of the plan's parameters. Warns where optimizer state is
  /// lacking, or a table has more rows than it may keep.
  void checkFits(const ir::Module &plan) const;

  /// Fills any slice of a parameter, however the parameter was partitioned when it was saved.
  /// Optimizer state is matched by name; a slot that was not saved is set to zero. A hashed table's
  /// shard must be empty.
  void load(Shard &shard, const OnProgress &onProgress = {}) const;

  /// Whether a warm start, which is a run of `plan` with `--init-from`, takes this parameter from
  /// here. It does if the parameter is saved, and the job does not list it as `fresh`.
  bool givesWarmStart(const ir::Module &plan, const std::string &parameter) const;
  /// Throws what `loadWarmStart` would, warns as `checkFits` does, and notes what does not match.
  void checkWarmStart(const ir::Module &plan) const;
  /// Like `load`, but a parameter that is not taken, and the rows that a table has gained, get
  /// their initial values. The shard must hold zeros.
  void loadWarmStart(const ir::Module &plan, Shard &shard, const OnProgress &onProgress = {}) const;

  /// Writes the weights alone, with the model's names and shapes. A hashed table becomes NAME.ids
  /// and NAME.rows, sorted by id. An empty `names` stands for all parameters.
  void exportSafetensors(const std::string &file, IfExists ifExists,
                         llvm::ArrayRef<std::string> names = {}) const;
  /// Writes the weights as Paddle's `.pdparams`. Refuses a hashed table.
  void exportPdparams(const std::string &file, IfExists ifExists,
                      llvm::ArrayRef<std::string> names = {}) const;
  /// Writes a table's rows for these ids, in their order, as NAME.rows. An id that a hashed table
  /// lacks gives zeros.
  void exportRows(const std::string &file, IfExists ifExists, const std::string &name,
                  llvm::ArrayRef<uint64_t> ids) const;
  /// Writes what turns the `exportSafetensors` of `earlier` into this checkpoint's, for the same
  /// `names`. Refuses an `earlier` of another lineage.
  void exportDelta(const std::string &file, IfExists ifExists, const Checkpoint &earlier,
                   llvm::ArrayRef<std::string> names = {}) const;

private:
  explicit Checkpoint(std::shared_ptr<const checkpoint::Contents> contents);

  void warnOfWhatIsLost(llvm::ArrayRef<const ir::Parameter *> loaded) const;
  /// `saved` may lack the last rows of the shard's table.
  void loadFrom(const ir::Parameter &saved, Shard &shard, const OnProgress &onProgress) const;

  std::shared_ptr<const checkpoint::Contents> contents_;
};

} // namespace shardc::runtime

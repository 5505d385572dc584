#pragma once

#include "ir/core/module.h"
#include "ir/support/files.h"
#include "runtime/data/statistics.h"
#include "runtime/state/shard.h"

#include <llvm/ADT/ArrayRef.h>

#include <memory>
#include <string>

/// A run's folder holds a `checkpoint-<step>/` for each checkpoint. docs/formats.md has the layout.
namespace shardc::runtime {

/// Where the next batch is.
struct TrainingPosition {
  int64_t step = 0, examples = 0, epoch = 0, batchInEpoch = 0;

  bool operator==(const TrainingPosition &) const = default;
};

/// Saves one process's shards, in parallel with the others, and gives the record that
/// `commitCheckpoint` needs. `owner` is like "server-0". Refuses trained weights that are not
/// finite, and a step that `dir` already has a checkpoint for.
std::string writeShards(const std::string &dir, int64_t step, const std::string &owner,
                        llvm::ArrayRef<const Shard *> shards);

/// Makes the checkpoint exist, if the records' pieces cover each parameter exactly once.
void commitCheckpoint(const std::string &dir, const ir::Module &plan, TrainingPosition position,
                      const Statistics &statistics, llvm::ArrayRef<std::string> records);

/// Whether `Checkpoint::open` would find a checkpoint to read.
bool hasCheckpoint(const std::string &dir);

/// A committed checkpoint, with its files checked and mapped. Cheap to copy.
class Checkpoint {
public:
  /// The newest one in a run's folder, or `dir` itself if it is a checkpoint's folder.
  static Checkpoint open(const std::string &dir);

  const std::string &folder() const;
  TrainingPosition position() const;
  const Statistics &statistics() const;
  /// Without initial values.
  const ir::Module &plan() const;

  /// Fills any piece of a parameter, however it was cut when it was saved. Optimizer state is
  /// matched by name; a slot that was not saved is set to zero. A hashed table's shard must be
  /// empty.
  void load(Shard &shard) const;

  /// The weights alone, with the model's names and shapes. A hashed table becomes NAME.ids and
  /// NAME.rows, sorted by id.
  void exportSafetensors(const std::string &file, IfExists ifExists) const;

private:
  struct Contents;
  explicit Checkpoint(std::shared_ptr<const Contents> contents);

  std::shared_ptr<const Contents> contents_;
};

} // namespace shardc::runtime

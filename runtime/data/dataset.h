#pragma once

#include "ir/core/job.h"
#include "runtime/data/feed.h"
#include "runtime/data/statistics.h"
#include "runtime/data/text/csv_layout.h"

#include <llvm/ADT/STLFunctionalExtras.h>

#include <memory>
#include <span>
#include <string>
#include <vector>

namespace shardc::runtime {

class WarningLog;

/// Files that have been found, and whose columns have been checked.
struct Dataset {
  ir::DataSpec spec;
  std::vector<std::string> files;
  std::vector<Feed> feeds;
  /// The columns of each feed in turn.
  std::vector<WantedColumn> wanted;
  /// One pin and one layout for each file.
  std::vector<FilePin> pins;
  std::vector<CsvLayout> layouts;
  std::shared_ptr<WarningLog> warnings;

  const ir::InputSpec &inputOf(const Feed &feed) const;
  std::string placeOf(size_t file, int64_t line) const;
};

/// Expands globs, pins the files, and reads the top of each file, so that a missing file or column
/// is reported before any work starts. Prints each file's notes, which readers then keep quiet
/// about. Throws, naming the files, if none has a row. For `multislot`, `spec.columns` must name
/// the slots.
Dataset openDataset(const ir::DataSpec &spec, const std::vector<std::string> &patterns,
                    std::vector<Feed> feeds);
/// Makes the dataset read its files as they were when `pins` were taken. Returns whether that
/// changes anything. Throws if a file no longer starts with those bytes.
bool adoptPins(Dataset &dataset, const std::vector<FilePin> &pins);

/// Fits every standardized feed on the first 100,000 rows. Reads nothing if there is none.
Statistics fitStatistics(const Dataset &dataset);

/// Which rows a reader yields, and in which order.
struct Sampling {
  int64_t batch = 512; ///< The global batch size.
  /// Each global batch is split into consecutive local batches. The first `rows % trainers` of them
  /// get one row more.
  int rank = 0;
  int trainers = 1;
  int64_t shuffleWindow = 0; ///< 0 keeps the files' order.
  uint64_t seed = 0;
  int64_t epoch = 0;
  bool dropLast = false; ///< Leaves out a short last batch. Throws if that is the only one.
  /// The reader sees only every `fileStride`th file, from this one on.
  int firstFile = 0, fileStride = 1;
  /// As in ReadPosition.
  bool skipsBeforeShuffle = false;
  /// Whether global and local batches are formed before skipped rows are left out. Bad rows then
  /// never change which trainer gets a row in which step, but batches may be short.
  bool leavesHoles = false;
  /// For output that lines up with the input: rows of only separators count, and `Batch::positions`
  /// is filled.
  bool tracksEveryRow = false;
};

/// Counts the rows that a reader would yield, without keeping them.
int64_t countRows(const Dataset &dataset, const Sampling &sampling,
                  llvm::function_ref<void()> onProgress);

} // namespace shardc::runtime

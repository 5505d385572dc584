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

/// One trainer's local batch, valid until the reader's next call.
struct Batch {
  int64_t rows = 0; ///< May be 0.
  int64_t globalRows = 0;
  int64_t firstRow = 0; ///< Where the local batch starts in the global batch.
  /// An array of values for each feed. A ragged feed's array is followed by one of its `rows`
  /// lengths.
  std::vector<const void *> inputs;
  /// With `tracksEveryRow`, each row's position in the epoch. Skipped rows leave gaps.
  std::span<const int64_t> positions;
};

/// Streams one epoch. Every trainer walks all rows, so all agree on each global batch without a
/// message, but each parses only its own. Batches run across files; only the last may be short.
class BatchReader {
public:
  /// `dataset` must outlive the reader.
  BatchReader(const Dataset &dataset, const Statistics &statistics, Sampling sampling);
  ~BatchReader();

  /// Null at the end of the epoch.
  const Batch *next();
  /// Resumes at a saved position. Call it before the first batch. Throws if rows have moved since.
  void seek(const ReadPosition &position, llvm::function_ref<void()> onProgress);
  /// Passes over a full batch without parsing it.
  void skip();
  /// The good rows that have been yielded or passed over.
  int64_t rowsTaken() const;
  /// The position after the current batch.
  const ReadPosition &position() const;
  /// The rows read so far, good or skipped. Once `next` has returned null, that is the whole epoch.
  int64_t rowsRead() const;
  /// A batch of the next `rows` rows, unsplit. `lookAhead` must have found them.
  const Batch &take(int64_t rows);
  /// How many rows are still to come, but no more than `most`. Invalidates the current batch.
  int64_t lookAhead(int64_t most);
  /// An estimate of the epoch's rows.
  int64_t expectedRows() const;
  /// "FILE:LINE" of a row of the current batch.
  std::string placeOf(int64_t row) const;
  /// An estimate, from 0 to 1, of how much of the epoch has been yielded.
  double fractionDone() const;

private:
  struct State;
  std::unique_ptr<State> state_;
};

} // namespace shardc::runtime

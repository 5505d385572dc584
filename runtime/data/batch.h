#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace shardc::runtime {

class BatchWork;
class NegativeSampler;

/// One trainer's local batch, valid until the reader's next call.
struct Batch {
  int64_t rows = 0; ///< May be 0.
  int64_t globalRows = 0;
  int64_t firstRow = 0; ///< Where the local batch starts in the global batch.
  /// Numbers the local batch's rows within the epoch, whichever trainer reads them.
  int64_t firstPosition = 0;
  /// An array of values for each feed. A ragged feed's array is followed by one of its `rows`
  /// lengths.
  std::vector<const void *> inputs;
  /// With `tracksEveryRow`, each row's position in the epoch. Skipped rows leave gaps.
  std::span<const int64_t> positions;
  /// What has run on this batch, or null.
  BatchWork *work = nullptr;
};

/// Further work on a parsed batch, which a worker does ahead of the step. It keeps its own results.
class BatchWork {
public:
  virtual ~BatchWork() = default;
  virtual void run(const Batch &batch) = 0;
};

/// How a reader works. The workers and the folder change no batch and no error.
struct InputOptions {
  /// Threads that read ahead. With none, the caller reads each batch when it asks for it.
  int workers = 0;
  /// For decoded rows that wait for their turn. Empty for the system's temporary folder.
  std::string scratchFolder;
  /// Called on the caller's thread while a long read makes progress.
  std::function<void()> onProgress = [] {};
  /// Needed if the dataset has sampled feeds, and must outlive the reader.
  const NegativeSampler *negatives = nullptr;
  /// May be empty. The caller's thread calls it once for each batch that can be in flight.
  std::function<std::unique_ptr<BatchWork>()> makeWork;
};

} // namespace shardc::runtime

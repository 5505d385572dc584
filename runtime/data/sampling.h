#pragma once

#include "runtime/data/files/data_record.h"

#include <algorithm>

namespace shardc::runtime {

/// Which rows a reader yields, and in which order.
struct Sampling {
  int64_t batch = 512; ///< The global batch size.
  /// Each global batch is split into consecutive local batches.
  int rank = 0;
  int trainers = 1;
  int64_t shuffleWindow = 0; ///< 0 keeps the files' order.
  int64_t lanes = 32;
  uint64_t seed = 0;
  int64_t epoch = 0;
  bool dropLast = false; ///< Leaves out a short last batch. Throws if that is the only one.
  /// The reader sees only every `fileStride`th file, from this one on.
  int firstFile = 0, fileStride = 1;
  /// Whether it matters which rows share a batch. If not, the trainers of an indexed data set each
  /// read one run of its rows.
  bool keepsBatches = true;
  /// Whether global and local batches are formed before skipped rows are left out. Bad rows then
  /// never change which trainer gets a row in which step, but batches may be short.
  bool leavesHoles = false;
  /// For output that lines up with the input: rows of only separators count, and `Batch::positions`
  /// is filled.
  bool tracksEveryRow = false;
  /// Where a resumed epoch goes on, and how it is shuffled.
  ReadPosition from;
  /// The batches to pass over after that.
  int64_t batchesDone = 0;
};

/// Where a part starts if `count` items are split evenly, and the first parts get one more.
inline int64_t startOfPart(int64_t count, int64_t part, int64_t parts) {
  return part * (count / parts) + std::min(part, count % parts);
}

/// Like `startOfPart`, but a split into a multiple of `parts` keeps these edges.
inline int64_t startOfAlignedPart(int64_t count, int64_t part, int64_t parts) {
  return (count * part + parts - 1) / parts;
}

} // namespace shardc::runtime

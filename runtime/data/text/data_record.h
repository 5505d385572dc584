#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

/// What a checkpoint and the other trainers are told of a run's data.
namespace shardc::runtime {

/// A file as it was when a run started. No path or time identifies it, so it may be moved or
/// copied.
struct FilePin {
  /// The last part of its path, for messages.
  std::string name;
  /// The size on disk. Whatever the file gains later is not read.
  int64_t bytes = 0;
  /// Checksums of a few blocks, and of all the bytes if there were few enough to read at once.
  uint64_t sampleChecksum = 0;
  std::optional<uint64_t> checksum;
  /// Hashes of the first and last rows, which tell an edited file from a different one. May be
  /// empty.
  std::vector<uint32_t> head, tail;
  /// A hash of the file's metadata. It is never stored, and is 0 on another machine.
  uint64_t stamp = 0;

  bool hasContentOf(const FilePin &other) const {
    return bytes == other.bytes && sampleChecksum == other.sampleChecksum &&
           checksum == other.checksum;
  }
};

/// The position and hash of a good row, which a user has no reason to edit.
struct RowMark {
  /// In the epoch's shuffled order, or -1 for no row.
  int64_t position = -1;
  uint64_t hash = 0;

  bool operator==(const RowMark &) const = default;
};

/// How far one reader has come in an epoch.
struct ReadPosition {
  /// The value of `rows` if a reader had gone past the checkpoint's step. On resuming, such a
  /// reader counts its batches again.
  static constexpr int64_t kUnknown = -1;

  int64_t epoch = 0;
  /// The rows consumed, in shuffled order. Bad rows count, so skipping or correcting one moves
  /// nothing.
  int64_t rows = 0;
  /// The size of the shuffle window of the first mark, which decides its order. Or 0.
  int64_t windowRows = 0;
  /// If these rows have not moved, neither have the others before `rows`. The first is the one that
  /// lies furthest into the files, the second follows the skipped rows of its window, and the rest
  /// are the latest.
  std::array<RowMark, 8> marks;
  /// Set for an epoch that release 0.1.0 began with `skip`, in which bad rows have no position.
  bool skipsBeforeShuffle = false;

  bool operator==(const ReadPosition &) const = default;
};

struct DataRecord {
  std::vector<FilePin> files;
  /// In mid-epoch, one position for each partition of the files.
  std::vector<ReadPosition> readers;
  /// If some trainers had gone past the checkpoint's step, the furthest position in each partition.
  std::vector<ReadPosition> furthest;
  /// Whether the weights descend from a checkpoint of 0.1.0, and so need its encoding of cells.
  bool keepsOldEncoding = false;
};

} // namespace shardc::runtime

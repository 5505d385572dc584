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
  /// As stored. Whatever the file gains later is not read.
  int64_t bytes = 0;
  /// Checksums of a few blocks, and of all the bytes if there were few enough to read at once.
  uint64_t sampleChecksum = 0;
  std::optional<uint64_t> checksum;
  /// Hashes of the first and last rows, which tell a mended file from another. May be empty.
  std::vector<uint32_t> head, tail;
  /// What the file system said of the file. It is never stored, and is 0 on another machine.
  uint64_t stamp = 0;

  bool hasContentOf(const FilePin &other) const {
    return bytes == other.bytes && sampleChecksum == other.sampleChecksum &&
           checksum == other.checksum;
  }
};

/// A row that is known to be good, and so will not be mended.
struct RowMark {
  /// In the epoch's shuffled order, or -1 for no row.
  int64_t place = -1;
  uint64_t hash = 0;

  bool operator==(const RowMark &) const = default;
};

/// How far one reader has come in an epoch.
struct ReadPosition {
  /// For `rows`, if a reader had gone past the checkpoint's step. It then counts its batches again.
  static constexpr int64_t kUnknown = -1;

  int64_t epoch = 0;
  /// In the shuffled order. Bad rows count, so skipping or mending one moves nothing.
  int64_t rows = 0;
  /// The size of the shuffle window of the first mark, which decides its order. Or 0.
  int64_t windowRows = 0;
  /// If these rows are still in their places, so are the others before `rows`. The first is the one
  /// that lies furthest into the files, the second follows the skipped rows of its window, and the
  /// rest are the latest.
  std::array<RowMark, 8> marks;
  /// For an epoch that release 0.1.0 began with `skip`: bad rows have no place at all.
  bool skipsBeforeShuffle = false;

  bool operator==(const ReadPosition &) const = default;
};

struct DataRecord {
  std::vector<FilePin> files;
  /// In mid-epoch, one for each set into which the files are dealt.
  std::vector<ReadPosition> readers;
  /// If some trainers had gone past the checkpoint's step, the furthest that any came in each set.
  std::vector<ReadPosition> furthest;
  /// Whether the weights go back to a checkpoint of 0.1.0, and cells become the numbers that they
  /// did then.
  bool keepsOldEncoding = false;
};

} // namespace shardc::runtime

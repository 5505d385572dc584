#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

/// What a checkpoint and the other trainers are told of a run's data.
namespace shardc::runtime {

/// A row from which a file can be read on. The default is the file's start.
struct SeekPoint {
  int64_t row = 0;
  /// The byte of a text file, or the row group of a columnar one.
  int64_t offset = 0;
  /// The line of a text file.
  int64_t line = 0;

  bool operator==(const SeekPoint &) const = default;
};

/// A file's row count, and seek points in ascending order, of which the first is its start.
struct FileIndex {
  int64_t rows = 0;
  std::vector<SeekPoint> points{SeekPoint()};
};

/// The position and hash of a good row, which a user has no reason to edit.
struct RowMark {
  /// In an epoch's shuffled order, or in a file. -1 for no row.
  int64_t position = -1;
  uint64_t hash = 0;

  bool operator==(const RowMark &) const = default;
};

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
  /// Hashes of a text file's first and last lines, which tell an edited file from a different one.
  std::vector<uint32_t> head, tail;
  /// A hash of the file's metadata. It is never stored, and is 0 on another machine.
  uint64_t stamp = 0;
  /// Made only for a run that needs one, since that takes a pass over a text file.
  std::optional<FileIndex> index;
  /// Of a columnar file, a few rows that the run has trained on.
  std::vector<RowMark> marks;

  bool hasContentOf(const FilePin &other) const {
    return bytes == other.bytes && sampleChecksum == other.sampleChecksum &&
           checksum == other.checksum;
  }
};

/// A seek point in one of a reader's files.
struct StreamPoint {
  /// The file's index among the reader's files, and the rows of those before it.
  int64_t file = 0, rowsBefore = 0;
  SeekPoint inFile;

  bool operator==(const StreamPoint &) const = default;
};

/// How an epoch is shuffled. An epoch that an earlier release began ends in that release's order.
enum class ShuffleKind : uint8_t {
  /// Windows of consecutive rows, from which bad rows were dropped first.
  SkipThenWindows,
  /// Windows of consecutive rows.
  Windows,
  Lanes,
};
constexpr auto namesOf(ShuffleKind) {
  return std::array{"skip_then_shuffle", "shuffle_then_skip", "lanes"};
}

/// How far one reader has come in an epoch.
struct ReadPosition {
  /// The value of `rows` if a reader had gone past the checkpoint's step. On resuming, such a
  /// reader counts its batches again.
  static constexpr int64_t kUnknown = -1;

  int64_t epoch = 0;
  /// The rows consumed, in shuffled order. Bad rows count, so skipping or correcting one moves
  /// nothing.
  int64_t rows = 0;
  /// The rows of a shuffled epoch, on which its order depends. Otherwise 0.
  int64_t epochRows = 0;
  /// How many of `rows` were skipped.
  int64_t badRows = 0;
  /// A row from each of as many parts of the latest global batch, where the reader has seen one. If
  /// these have not moved, the others are taken to be in place too.
  std::array<RowMark, 32> marks;
  /// In an unshuffled epoch, a point shortly before `rows`. Any edit of the files makes it wrong.
  StreamPoint shortcut;
  ShuffleKind shuffle = ShuffleKind::Lanes;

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

#pragma once

#include "ir/support/scratch_file.h"
#include "runtime/data/file_rows.h"
#include "runtime/data/lanes.h"

#include <deque>
#include <functional>
#include <list>
#include <map>
#include <mutex>

namespace shardc::runtime {

/// Gives a shuffle the rows of files in which it cannot seek to a block. A row group, or a whole
/// compressed file, is decoded once, and the rows of the reader's lanes wait here. All but the
/// first few MiB wait in a scratch file, so memory does not depend on the size of a row group.
///
/// One thread at a time may call `read` and `prefetch`, while any others call `decodeAhead`.
class RowSpool {
public:
  struct Setup {
    const FileSet &files;
    const Lanes &lanes;
    /// For each lane, whether its rows will be read.
    std::vector<bool> isOwn;
    RowOptions options;
    std::string scratchFolder;
    /// Called between the steps of a long `read`, which it may end by throwing.
    std::function<void()> onProgress;
  };
  /// The rows that a lane has last taken out of the spool.
  struct Piece {
    int64_t first = 0;
    RowBuffer rows;
  };

  explicit RowSpool(Setup setup) : setup_(std::move(setup)) {}

  /// Appends one or more rows from the start of a block's range, and gives their number. Each row
  /// can be read once.
  int64_t read(RowRange range, Piece &piece, RowBuffer &into);
  /// Queues these rows for `decodeAhead`.
  void prefetch(RowRange range);
  /// Decodes a few thousand queued rows. False if there are none that no other thread is decoding.
  bool decodeAhead();

private:
  /// A segment of a file, which is decoded from its start to its end.
  struct Job {
    FileSet::Segment segment;
    /// Held while decoding, and guards the fields below.
    std::mutex mutex;
    std::unique_ptr<FileRows> rows;
    bool isDone = false;
    std::exception_ptr error;
  };
  struct Stored {
    int64_t count = 0;
    /// Empty if they are in the scratch file.
    std::string bytes;
    ScratchFile::Extent extent;
  };

  /// Needs `mutex_`. Gives whether the job is new.
  std::pair<Job *, bool> jobFor(const FileSet::Segment &segment);
  std::optional<std::pair<int64_t, Stored>> takeStored(int64_t row);
  std::pair<int64_t, Stored> decodeFor(int64_t row);
  /// Needs the job's mutex. Keeps an error for the read that lacks its rows.
  void step(Job &job);
  bool decodeSome(Job &job);
  void store(int64_t first, RowBuffer &rows);
  std::unique_ptr<FileRows> openAt(const StreamPoint &start);
  void retire(Job &job);

  Setup setup_;
  /// Guards all below.
  std::mutex mutex_;
  std::optional<ScratchFile> scratch_;
  /// Both by their first row.
  std::map<int64_t, Job> jobs_;
  std::map<int64_t, Stored> stored_;
  size_t bytesKeptInMemory_ = 0;
  std::deque<Job *> queue_;
  /// Open columnar files, whose footers would otherwise be parsed for each row group.
  std::list<std::pair<int64_t, std::unique_ptr<FileRows>>> idle_;
};

} // namespace shardc::runtime

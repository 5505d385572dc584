#pragma once

#include "runtime/data/row_stream.h"

#include <list>

namespace shardc::runtime {

/// An epoch's good rows in their shuffled order, still as text. Skipped rows are shuffled with the
/// others and then left out, so no row's position depends on which rows are bad.
class RowQueue {
public:
  struct Rows {
    const RowBuffer *buffer = nullptr;
    std::span<const Row> rows;
  };

  RowQueue(const Dataset &dataset, const Sampling &sampling)
      : dataset_(dataset), sampling_(sampling), stream_(dataset, sampling),
        position_{.epoch = sampling.epoch, .skipsBeforeShuffle = sampling.skipsBeforeShuffle} {}

  /// The next `count` rows, or all that are left. They are valid until the next call.
  Rows take(size_t count);
  /// The remaining rows before position `end`.
  Rows takeBefore(int64_t end);
  /// Reads ahead until `most` rows are queued or the data ends. Returns how many are, up to `most`.
  size_t lookAhead(size_t most);
  /// As BatchReader::seek.
  void seek(const ReadPosition &position, llvm::function_ref<void()> onProgress);

  /// The position after the rows that were taken.
  const ReadPosition &position() const { return position_; }
  /// The positions of the last `take`'s rows. Needs `tracksEveryRow` or `leavesHoles`.
  std::span<const int64_t> positionsTaken() const { return positionsTaken_; }
  int64_t positionsRead() const { return positionsRead_; }
  int64_t rowsTaken() const { return static_cast<int64_t>(rowsRead_ - rowsWaiting_); }
  double fractionDone() const;
  int64_t expectedRows() const;
  const RowStream &stream() const { return stream_; }

private:
  struct Window {
    RowBuffer buffer;
    size_t taken = 0;
    double start = 0, end = 0; ///< As fractions of the epoch.
    /// The window's range of positions in the epoch, skipped rows included.
    int64_t firstPosition = 0, size = 0;
    /// Each good row's position. Empty if no row was skipped.
    std::vector<int64_t> goodPositions;
    /// Where the text starts of the taken row that lies furthest into the files.
    size_t furthest = 0;
    /// A good row that follows the window's skipped rows in the files. If a skipped row is deleted,
    /// this mark shows that later rows have moved.
    RowMark guard;
    /// Whether the guard must come from the next window.
    bool lacksGuard = false;

    int64_t positionOf(size_t row) const {
      return goodPositions.empty() ? firstPosition + static_cast<int64_t>(row) : goodPositions[row];
    }
  };

  /// Reads and shuffles a window, whose rows must then be queued.
  Window &readWindow();
  void queueGoodRows(Window &window);
  void borrowGuard(Window &window);
  void dropSpentWindows();
  /// Up to `count` rows, from one window.
  Rows takeRun(size_t count);
  void advance(Window &window, size_t count);
  void checkUnmoved(Window &window, const ReadPosition &position) const;

  const Dataset &dataset_;
  Sampling sampling_;
  RowStream stream_;
  /// Spent windows keep their memory for later ones.
  std::list<Window> windows_, spent_;
  uint64_t windowsRead_ = 0;
  size_t rowsRead_ = 0, rowsWaiting_ = 0;
  int64_t positionsRead_ = 0;
  double fractionRead_ = 0;
  ReadPosition position_;
  std::vector<int64_t> positionsTaken_;
  /// A copy of rows that run over the end of a window.
  RowBuffer straddling_;
};

} // namespace shardc::runtime

#pragma once

#include "runtime/data/row_stream.h"

#include <list>

namespace shardc::runtime {

/// An epoch's rows in their shuffled order, still as text.
class RowQueue {
public:
  struct Rows {
    const RowBuffer *buffer = nullptr;
    std::span<const Row> rows;
  };

  RowQueue(const Dataset &dataset, const Sampling &sampling)
      : sampling_(sampling), stream_(dataset, sampling) {}

  /// The next `count` rows, or all that are left. They are valid until the next call.
  Rows take(size_t count);
  /// Reads until `most` rows wait, or all that are left, and gives the lesser number.
  size_t lookAhead(size_t most);

  double fractionDone() const;
  int64_t expectedRows() const;
  const RowStream &stream() const { return stream_; }

private:
  struct Window {
    RowBuffer buffer;
    size_t taken = 0;
    double start = 0, end = 0; ///< As fractions of the epoch.
  };

  void readWindow();
  void dropSpentWindows();
  /// Up to `count` rows, from one window.
  Rows takeRun(size_t count);

  Sampling sampling_;
  RowStream stream_;
  /// Spent windows keep their memory for later ones.
  std::list<Window> windows_, spent_;
  uint64_t windowsRead_ = 0;
  size_t rowsRead_ = 0, rowsWaiting_ = 0;
  double fractionRead_ = 0;
  /// A copy of rows that run over the end of a window.
  RowBuffer straddling_;
};

} // namespace shardc::runtime

#pragma once

#include "runtime/data/file_set.h"
#include "runtime/data/sampling.h"
#include "runtime/data/shuffle.h"

namespace shardc::runtime {

/// The order of a shuffled epoch, as arithmetic on row numbers. Each lane owns one run of the rows,
/// and fills the same places of every global batch, so a trainer needs only its own lanes' rows. A
/// lane reads its run in blocks, which are shuffled within sections, and then shuffles windows of
/// what it has read. Nothing here depends on the files' format or on the cluster.
class Lanes {
public:
  Lanes(int64_t rows, const Sampling &sampling);

  int size() const { return static_cast<int>(lanes_.size()); }
  int64_t rowsOf(int lane) const { return lanes_[lane].rows; }
  int64_t windowRowsOf(int lane) const { return lanes_[lane].windowRows; }
  int64_t sectionRows() const { return sectionBlocks_ * blockRows_; }
  DrawKey keyOf(Draw what, int lane, int64_t part) const;

  /// Neighbouring positions of the epoch that one lane fills, with its rows from `index` on.
  struct Run {
    int lane = 0;
    int64_t index = 0, count = 0;
  };
  Run runAt(int64_t position) const;

  /// The rows that a lane reads from `index` on, up to the end of their block.
  RowRange blockAt(int lane, int64_t index);
  /// The rows of a lane's section. The second range is the part that wraps around the data's end.
  std::array<RowRange, 2> sectionOf(int lane, int64_t section) const;

  struct Owner {
    int lane = 0;
    int64_t endOfBlock = 0;
  };
  Owner ownerOf(int64_t row) const;

private:
  struct Lane {
    /// Counted from `start_`.
    int64_t first = 0;
    int64_t rows = 0, windowRows = 0;
    /// The order of the full blocks in the section that was last asked for.
    int64_t section = -1;
    std::vector<uint32_t> blocks;
  };

  int64_t placesOf(int lane, int64_t batch) const;
  int64_t rowAt(int lane, int64_t offset) const {
    return (start_ + lanes_[lane].first + offset) % rows_;
  }

  int64_t rows_, batch_;
  DrawKey key_;
  int64_t blockRows_ = 0, sectionBlocks_ = 0, start_ = 0;
  std::vector<Lane> lanes_;
  /// The lanes in the order of their runs.
  std::vector<int> inOrder_;
};

} // namespace shardc::runtime

#pragma once

#include "runtime/data/row_stream.h"
#include "runtime/data/sampling.h"

namespace shardc::runtime {

/// An epoch's rows by their position, bad ones included.
class RowOrder {
public:
  virtual ~RowOrder() = default;

  /// Appends the rows at these positions, and gives their number, which is smaller only at the
  /// epoch's end. Each range must lie after the one before.
  virtual int64_t read(RowRange positions, RowBuffer &into) = 0;
  /// An estimate of how much of the epoch lies before a position at which a read has ended.
  virtual double fractionAt(int64_t position) const = 0;
  /// A point from which a resumed epoch could come to the next position quickly.
  virtual StreamPoint shortcut() const { return {}; }
  /// Does a little of the work that later reads will need. False if there is none now. Any thread
  /// may call it at any time.
  virtual bool workAhead() { return false; }
};

/// All that it refers to must outlive the order.
struct OrderSetup {
  const FileSet &files;
  const Sampling &sampling;
  RowOptions options;
  /// Empty for the system's temporary folder.
  std::string scratchFolder;
  /// Called between the steps of a long read.
  std::function<void()> onProgress = [] {};
};

/// Data that fits one window is shuffled as a whole. A shuffle in lanes needs an index.
bool shufflesInLanes(const FileSet &files, const Sampling &sampling);

/// The order that `sampling` asks for. `batchParts` are all the reads that will come in the first
/// and the last batch, or none if every position may be read.
std::unique_ptr<RowOrder> makeOrder(const OrderSetup &setup,
                                    std::span<const RowRange> batchParts = {});
std::unique_ptr<RowOrder> makeLaneOrder(const OrderSetup &setup,
                                        std::span<const RowRange> batchParts);
/// Gives the rows of `run` one after the other, whatever the positions.
std::unique_ptr<RowOrder> makeRunOrder(const OrderSetup &setup, RowRange run);

} // namespace shardc::runtime

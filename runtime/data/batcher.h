#pragma once

#include "runtime/data/row_filter.h"
#include "runtime/data/row_order.h"
#include "runtime/data/skipped_rows.h"

namespace shardc::runtime {

/// A trainer's rows for one step, not yet parsed, and how far the epoch has come with them.
struct UnparsedBatch {
  /// May hold other trainers' rows too.
  RowBuffer buffer;
  std::span<const Row> own;
  /// The positions in the epoch of the buffer's rows, if they can have gaps.
  std::vector<int64_t> positions;
  int64_t globalRows = 0, firstRow = 0, firstPosition = 0;
  /// Then there are no rows.
  bool endsEpoch = false;

  ReadPosition position;
  double fractionDone = 0;
  SkippedRows skipped;
};

/// Cuts an epoch into global batches, and finds a trainer's part of each. All trainers agree on
/// them without a message. Batches run across files; only the last may be short.
///
/// A trainer reads only its own rows if it can tell where they are. That takes an index, an order
/// that gives it runs of rows, and no skipping. Otherwise it walks over all rows.
class Batcher {
public:
  /// `dataset`, and what `options` points to, must outlive the batcher.
  Batcher(const Dataset &dataset, const Sampling &sampling, const RowOptions &options,
          const std::string &scratchFolder, const std::function<void()> &onProgress);

  void next(UnparsedBatch &batch);
  /// As RowOrder's.
  bool workAhead() { return order_->workAhead(); }

private:
  /// The trainer's places in a global batch of that size.
  RowRange localPart(int64_t size, int rank) const;
  std::unique_ptr<RowOrder> chooseOrder(const OrderSetup &setup);
  /// Each gives the size of the global batch, with its holes.
  int64_t readOwnRows(UnparsedBatch &batch);
  int64_t readWithHoles(UnparsedBatch &batch);
  int64_t readFilledUp(UnparsedBatch &batch);
  /// Appends the good rows among the next `count` positions. False at the epoch's end.
  bool readGoodRows(int64_t count, UnparsedBatch &batch);
  /// The global batch starts at `firstPosition`, and its buffer at `firstPlace` within it.
  void mark(const UnparsedBatch &batch, int64_t firstPosition, int64_t firstPlace = 0);

  const Dataset &dataset_;
  Sampling sampling_;
  FileSet files_;
  bool isInLanes_, readsOnlyOwnRows_ = false, hasBegun_;
  std::function<void()> onProgress_;
  ReadPosition position_;
  /// Where this trainer's run of rows goes on, if it reads one.
  std::optional<int64_t> nextInRun_;
  std::unique_ptr<RowOrder> order_;
  /// Set if bad rows are skipped.
  std::optional<RowFilter> filter_;
  SkippedRows skipped_;
};

/// Throws if rows before a saved position have moved, as far as its count and its marks can tell.
void checkUnmoved(const Dataset &dataset, const Statistics &statistics, Sampling sampling,
                  const std::string &scratchFolder = "");

/// Counts the rows that a reader has still to yield, as if it were the only trainer.
int64_t countRows(const Dataset &dataset, const Statistics &statistics, Sampling sampling,
                  const std::string &scratchFolder, const std::function<void()> &onProgress);

} // namespace shardc::runtime

#include "runtime/data/row_order.h"
#include "runtime/data/row_spool.h"

#include <llvm/ADT/STLFunctionalExtras.h>

namespace shardc::runtime {
namespace {

std::vector<bool> lanesAt(const Lanes &lanes, std::span<const RowRange> parts) {
  std::vector<bool> isOwn(lanes.size(), parts.empty());
  for (const RowRange &part : parts)
    for (int64_t position = part.first; position < part.end();) {
      const Lanes::Run run = lanes.runAt(position);
      isOwn[run.lane] = true;
      position += run.count;
    }
  return isOwn;
}

/// Reads plain text where it lies, and all other files through a RowSpool.
class LaneOrder final : public RowOrder {
public:
  LaneOrder(const OrderSetup &setup, std::span<const RowRange> batchParts)
      : files_(setup.files), options_(setup.options), lanes_(files_.rows(), setup.sampling),
        spool_({.files = files_,
                .lanes = lanes_,
                .isOwn = lanesAt(lanes_, batchParts),
                .options = setup.options,
                .scratchFolder = setup.scratchFolder,
                .onProgress = setup.onProgress}),
        readers_(lanes_.size()) {}

  int64_t read(RowRange positions, RowBuffer &into) override {
    const int64_t end = std::min(positions.end(), files_.rows());
    // What is needed now is queued before what is needed next.
    for (const int64_t ahead : {0, 1})
      forEachRun(positions.first, end, [&](Lanes::Run run) { prefetch(run, ahead); });
    forEachRun(positions.first, end, [&](Lanes::Run run) { readRun(run, into); });
    return std::max<int64_t>(end - positions.first, 0);
  }

  double fractionAt(int64_t position) const override {
    return static_cast<double>(position) / static_cast<double>(files_.rows());
  }
  bool workAhead() override { return spool_.decodeAhead(); }

private:
  struct LaneReader {
    RowBuffer window;
    /// The window that is loaded, and the last section that is queued.
    int64_t index = -1, section = -1;
    RowSpool::Piece piece;
    std::optional<RowStream> stream;
  };

  void forEachRun(int64_t position, int64_t end, llvm::function_ref<void(Lanes::Run)> visit) const {
    while (position < end) {
      Lanes::Run run = lanes_.runAt(position);
      run.count = std::min(run.count, end - position);
      visit(run);
      position += run.count;
    }
  }

  void prefetch(Lanes::Run run, int64_t ahead) {
    const int64_t section = run.index / lanes_.sectionRows() + ahead;
    if (section <= readers_[run.lane].section)
      return;
    readers_[run.lane].section = section;
    for (const RowRange range : lanes_.sectionOf(run.lane, section))
      spool_.prefetch(range);
  }

  void readRun(Lanes::Run run, RowBuffer &into) {
    LaneReader &reader = readers_[run.lane];
    const int64_t size = lanes_.windowRowsOf(run.lane);
    while (run.count > 0) {
      if (reader.index != run.index / size)
        readWindow(run.lane, run.index / size);
      const int64_t first = run.index % size, count = std::min(run.count, size - first);
      into.addRows(reader.window, reader.window.rows().subspan(first, count));
      run.index += count;
      run.count -= count;
    }
  }

  void readWindow(int lane, int64_t window) {
    LaneReader &reader = readers_[lane];
    reader.window.clear();
    const int64_t size = lanes_.windowRowsOf(lane);
    const int64_t end = std::min((window + 1) * size, lanes_.rowsOf(lane));
    for (int64_t index = window * size; index < end;) {
      RowRange range = lanes_.blockAt(lane, index);
      range.count = std::min(range.count, end - index);
      index += readSome(range, reader);
    }
    shuffle(reader.window.rows(), lanes_.keyOf(Draw::Rows, lane, window));
    reader.index = window;
  }

  /// Reads no further than the end of the range's first file.
  int64_t readSome(RowRange range, LaneReader &reader) {
    const StreamPoint start = files_.segmentOf(range.first).start;
    const Dataset &dataset = files_.dataset();
    if (files_.kindOf(start.file) != DataFileKind::Text)
      return spool_.read(range, reader.piece, reader.window);
    const int64_t endOfFile = start.rowsBefore + dataset.pins[files_[start.file]].index->rows;
    range.count = std::min(range.count, endOfFile - range.first);
    RowStream &stream = reader.stream ? *reader.stream : reader.stream.emplace(files_, options_);
    stream.goTo(range);
    if (stream.read(reader.window, range.count) != range.count ||
        reader.window.rows().back().file != files_[start.file])
      throw lostRows(dataset);
    return range.count;
  }

  const FileSet &files_;
  RowOptions options_;
  Lanes lanes_;
  RowSpool spool_;
  std::vector<LaneReader> readers_;
};

} // namespace

std::unique_ptr<RowOrder> makeLaneOrder(const OrderSetup &setup,
                                        std::span<const RowRange> batchParts) {
  return std::make_unique<LaneOrder>(setup, batchParts);
}

} // namespace shardc::runtime

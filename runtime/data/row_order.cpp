#include "runtime/data/row_order.h"

#include "runtime/data/row_filter.h"
#include "runtime/data/shuffle.h"

#include <cmath>

namespace shardc::runtime {
namespace {

class FileOrder final : public RowOrder {
public:
  explicit FileOrder(const OrderSetup &setup)
      : stream_(setup.files, setup.options, setup.onProgress) {
    stream_.seek(setup.sampling.from.shortcut);
  }

  int64_t read(RowRange positions, RowBuffer &into) override {
    if (stream_.row() != positions.first)
      stream_.goTo({.first = positions.first});
    return stream_.read(into, positions.count);
  }
  double fractionAt(int64_t) const override { return stream_.fractionDone(); }
  StreamPoint shortcut() const override { return stream_.point(); }

private:
  RowStream stream_;
};

class RunOrder final : public RowOrder {
public:
  RunOrder(const OrderSetup &setup, RowRange run)
      : stream_(setup.files, setup.options, setup.onProgress), run_(run),
        rows_(setup.files.rows()) {}

  int64_t read(RowRange positions, RowBuffer &into) override {
    if (positions.count > 0 && !std::exchange(hasBegun_, true))
      stream_.goTo(run_);
    return stream_.read(into, positions.count);
  }
  double fractionAt(int64_t position) const override {
    return static_cast<double>(position) / static_cast<double>(std::max<int64_t>(rows_, 1));
  }

private:
  RowStream stream_;
  RowRange run_;
  int64_t rows_;
  bool hasBegun_ = false;
};

/// Shuffles each window of consecutive rows on its own.
class WindowOrder final : public RowOrder {
public:
  explicit WindowOrder(const OrderSetup &setup)
      : sampling_(setup.sampling), size_(std::max<int64_t>(sampling_.shuffleWindow, 1)),
        onProgress_(setup.onProgress), stream_(setup.files, setup.options, setup.onProgress) {
    if (sampling_.from.shuffle == ShuffleKind::SkipThenWindows)
      legacyFilter_.emplace(legacyDataset_.emplace(withLegacyChecks(setup.files.dataset())));
  }

  int64_t read(RowRange positions, RowBuffer &into) override {
    int64_t position = positions.first;
    while (position < positions.end()) {
      for (; index_ < position / size_; readWindow())
        if (index_ + 1 < position / size_)
          onProgress_();
      const std::span<const Row> rows = window_.rows();
      const int64_t first = position % size_;
      const int64_t count = std::min(positions.end() - position, std::ssize(rows) - first);
      if (count <= 0)
        break;
      into.addRows(window_, rows.subspan(first, count));
      position += count;
    }
    return position - positions.first;
  }

  double fractionAt(int64_t position) const override {
    const auto taken = static_cast<double>(position - index_ * size_);
    return std::lerp(start_, end_,
                     window_.size() > 0 ? std::min(taken / static_cast<double>(window_.size()), 1.0)
                                        : 1);
  }

private:
  void readWindow() {
    window_.clear();
    if (!legacyFilter_)
      stream_.read(window_, size_);
    while (legacyFilter_ && std::ssize(window_.rows()) < size_ && stream_.read(window_, 1) > 0) {
      Row last = window_.rows().back();
      last.isTotals = false; // 0.1.0 took them for an example.
      if (legacyFilter_->faultOf(window_.textOf(last), last))
        window_.truncate(window_.size() - 1);
    }
    shuffle(window_.rows(), {.seed = sampling_.seed,
                             .epoch = static_cast<uint64_t>(sampling_.epoch),
                             .part = static_cast<uint64_t>(++index_),
                             .reader = static_cast<uint64_t>(sampling_.firstFile)});
    start_ = std::exchange(end_, stream_.fractionDone());
  }

  const Sampling &sampling_;
  /// Windows of one row keep the files' order.
  int64_t size_;
  std::function<void()> onProgress_;
  RowStream stream_;
  RowBuffer window_;
  int64_t index_ = -1;
  /// The window's place in the epoch, as fractions.
  double start_ = 0, end_ = 0;
  /// These find the rows that release 0.1.0 dropped before it shuffled.
  std::optional<Dataset> legacyDataset_;
  std::optional<RowFilter> legacyFilter_;
};

} // namespace

bool shufflesInLanes(const FileSet &files, const Sampling &sampling) {
  if (sampling.shuffleWindow == 0 || sampling.from.shuffle != ShuffleKind::Lanes)
    return false;
  if (!files.isIndexed())
    throw internalError("data is shuffled before it has an index");
  return files.rows() > sampling.shuffleWindow;
}

std::unique_ptr<RowOrder> makeOrder(const OrderSetup &setup, std::span<const RowRange> batchParts) {
  if (shufflesInLanes(setup.files, setup.sampling))
    return makeLaneOrder(setup, batchParts);
  if (setup.sampling.shuffleWindow > 0 ||
      setup.sampling.from.shuffle == ShuffleKind::SkipThenWindows)
    return std::make_unique<WindowOrder>(setup);
  return std::make_unique<FileOrder>(setup);
}

std::unique_ptr<RowOrder> makeRunOrder(const OrderSetup &setup, RowRange run) {
  return std::make_unique<RunOrder>(setup, run);
}

} // namespace shardc::runtime

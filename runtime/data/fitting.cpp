#include "runtime/data/fitting.h"

#include "runtime/data/cell_stream.h"
#include "runtime/data/file_index.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::runtime {
namespace {

/// Welford's update, which loses nothing to a large mean and gives a constant column exactly 0.
class Moments {
public:
  void add(double value) {
    const double step = value - mean_;
    mean_ += step / ++count_;
    squares_ += step * (value - mean_);
  }
  double mean() const { return mean_; }
  /// 1 for a constant column, which may vary in rows that were not fitted.
  double deviation() const { return squares_ > 0 ? std::sqrt(squares_ / count_) : 1; }

private:
  double count_ = 0, mean_ = 0, squares_ = 0;
};

struct FittedFeed {
  std::string input;
  ListFeed feed;
  std::vector<std::string> scales;
  std::vector<Moments> moments = std::vector<Moments>(scales.size());
};

/// Runs of rows from the middles of equal parts, or all rows if they are few.
std::vector<RowRange> sampleOf(int64_t rows) {
  constexpr int64_t kRuns = 500, kRunRows = 200;
  std::vector<RowRange> runs;
  for (int64_t run = 0; run < kRuns; ++run) {
    const int64_t first = rows * run / kRuns, size = rows * (run + 1) / kRuns - first;
    if (const int64_t count = std::min(size, kRunRows); count > 0)
      runs.push_back({.first = first + (size - count) / 2, .count = count});
  }
  return runs;
}

Statistics fitIndexed(const Dataset &dataset) {
  std::vector<FittedFeed> feeds;
  std::vector<bool> isUnneeded;
  for (const Feed &feed : dataset.feeds) {
    const ir::InputSpec &input = dataset.inputOf(feed);
    const bool isFitted = input.transform == ir::Transform::Standardize;
    if (isFitted)
      feeds.push_back({.input = input.name,
                       .feed = ListFeed(dataset, feed, isUnneeded.size()),
                       .scales = scaleNames(feed, input)});
    isUnneeded.resize(isUnneeded.size() + input.columns.size(), !isFitted);
  }

  const FileSet files(dataset);
  CellStream rows(files, std::move(isUnneeded));
  for (const RowRange run : sampleOf(files.rows())) {
    rows.goTo(run);
    rows.visit(run.count, [&](const CellLists &cells, DecimalMark mark) {
      for (FittedFeed &fitted : feeds)
        fitted.feed.measureRow(
            cells, mark, [&](size_t scale, double value) { fitted.moments[scale].add(value); });
    });
  }

  Statistics statistics;
  for (const FittedFeed &fitted : feeds)
    for (const auto [name, moments] : llvm::zip_equal(fitted.scales, fitted.moments))
      statistics[fitted.input].push_back(
          {.column = name, .mean = moments.mean(), .deviation = moments.deviation()});
  return statistics;
}

Statistics statisticsWith(const Dataset &dataset, double deviation) {
  Statistics statistics;
  for (const Feed &feed : dataset.feeds)
    if (const ir::InputSpec &input = dataset.inputOf(feed);
        input.transform == ir::Transform::Standardize)
      for (const std::string &name : scaleNames(feed, input))
        statistics[feed.name].push_back({.column = name, .deviation = deviation});
  return statistics;
}

} // namespace

Statistics neutralStatistics(const Dataset &dataset) { return statisticsWith(dataset, 1); }

bool coversFeeds(const Statistics &stored, const Dataset &dataset) {
  constexpr double kUnfitted = -1;
  return llvm::all_of(
      preferStored(stored, statisticsWith(dataset, kUnfitted)), [](const auto &input) {
        return llvm::none_of(input.second,
                             [](const auto &column) { return column.deviation == kUnfitted; });
      });
}

Statistics fitStatistics(const Dataset &dataset, const Statistics &stored) {
  if (coversFeeds(stored, dataset))
    return preferStored(stored, neutralStatistics(dataset));
  Dataset indexed = dataset;
  indexFiles(indexed);
  return preferStored(stored, fitIndexed(indexed));
}

} // namespace shardc::runtime

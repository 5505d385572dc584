#include "runtime/data/statistics.h"

#include "ir/core/data_formats.h"
#include "runtime/data/row_parser.h"
#include "runtime/data/row_stream.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::runtime {
namespace {

constexpr size_t kFittedRows = 100'000;
constexpr size_t kRowsAtOnce = 1000;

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

class Fitter {
public:
  explicit Fitter(const Dataset &dataset) : dataset_(dataset), cells_(dataset.wanted.size()) {
    size_t firstColumn = 0;
    for (const Feed &feed : dataset.feeds) {
      const ir::InputSpec &input = dataset.inputOf(feed);
      if (input.transform == ir::Transform::Standardize)
        feeds_.push_back({.input = input.name,
                          .feed = ListFeed(dataset, feed, firstColumn),
                          .scales = scaleNames(feed, input)});
      firstColumn += input.columns.size();
    }
    if (!ir::hasFields(dataset.spec.format))
      tokenizer_.emplace(dataset.spec, dataset.wanted);
  }

  bool hasWork() const { return !feeds_.empty(); }

  void addRow(const Row &row, std::string_view text) {
    const CsvLayout &layout = dataset_.layouts[row.file];
    try {
      if (tokenizer_)
        tokenizer_->tokenize(text, cells_);
      else
        splitRow(text, layout);
      for (FittedFeed &fitted : feeds_)
        fitted.feed.measureRow(cells_, layout.decimalMark, [&](size_t scale, double value) {
          fitted.moments[scale].add(value);
        });
    } catch (const Error &error) {
      refuseRow(dataset_, row, text, error);
    }
  }

  Statistics result() const {
    Statistics statistics;
    for (const FittedFeed &fitted : feeds_)
      for (const auto [name, moments] : llvm::zip_equal(fitted.scales, fitted.moments))
        statistics[fitted.input].push_back(
            {.column = name, .mean = moments.mean(), .deviation = moments.deviation()});
    return statistics;
  }

private:
  void splitRow(std::string_view text, const CsvLayout &layout) {
    const std::span<const std::string_view> fields = fields_.split(text, layout);
    cells_.clear();
    for (const auto [column, field] : llvm::enumerate(layout.fieldOf))
      cells_.add(column, fields[field]);
  }

  const Dataset &dataset_;
  std::vector<FittedFeed> feeds_;
  std::optional<SlotTokenizer> tokenizer_;
  FieldSplitter fields_;
  CellLists cells_;
};

} // namespace

Statistics fitStatistics(const Dataset &dataset) {
  Fitter fitter(dataset);
  if (!fitter.hasWork())
    return {};
  RowStream stream(dataset, {});
  RowBuffer buffer;
  for (size_t done = 0; done < kFittedRows; done += kRowsAtOnce) {
    stream.fill(buffer, kRowsAtOnce);
    for (const Row &row : buffer.rows())
      fitter.addRow(row, buffer.textOf(row));
  }
  return fitter.result();
}

Statistics preferStored(const Statistics &stored, Statistics fresh) {
  for (const auto &[input, columns] : stored) {
    const auto [now, isOnlyStored] = fresh.try_emplace(input, columns);
    if (isOnlyStored)
      continue;
    std::map<std::string_view, const ColumnStatistics *> byName;
    for (const ColumnStatistics &column : columns)
      byName[column.column] = &column;
    for (ColumnStatistics &column : now->second)
      if (const auto found = byName.find(column.column); found != byName.end())
        column = *found->second;
  }
  return fresh;
}

} // namespace shardc::runtime

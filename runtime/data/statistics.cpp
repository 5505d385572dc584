#include "runtime/data/statistics.h"

#include "runtime/data/csv_fields.h"
#include "runtime/data/row_parser.h"
#include "runtime/data/row_stream.h"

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
  double deviation() const { return squares_ > 0 ? std::sqrt(squares_ / count_) : 0; }

private:
  double count_ = 0, mean_ = 0, squares_ = 0;
};

struct FittedColumn {
  std::string input, name;
  size_t wanted = 0; ///< Its index in a layout's `fieldOf`.
  Feature feature;
  Moments moments;
};

std::vector<FittedColumn> standardizedColumns(const Dataset &dataset) {
  std::vector<FittedColumn> columns;
  size_t wanted = 0;
  for (const Feed &feed : dataset.feeds) {
    const ir::InputSpec &input = dataset.inputOf(feed);
    for (size_t column = 0; column < input.columns.size(); ++column, ++wanted)
      if (input.transform == ir::Transform::Standardize)
        columns.push_back({.input = input.name,
                           .name = input.columns[column],
                           .wanted = wanted,
                           .feature = Feature(input, column, feed.dtype)});
  }
  return columns;
}

void addRow(const Dataset &dataset, const Row &row, std::string_view text,
            std::vector<FittedColumn> &columns) {
  const CsvLayout &layout = dataset.layouts[row.file];
  const auto fields = splitFields(text, layout.separator);
  if (!fields || fields->size() != layout.width) {
    checkFields(text, layout, dataset.placeOf(row.file, row.line));
    return;
  }
  try {
    for (FittedColumn &column : columns)
      column.moments.add(column.feature.untransformed((*fields)[layout.fieldOf[column.wanted]],
                                                      layout.decimalMark));
  } catch (const Error &error) {
    refuseRow(dataset, row, text, error);
  }
}

} // namespace

Statistics fitStatistics(const Dataset &dataset) {
  std::vector<FittedColumn> columns = standardizedColumns(dataset);
  if (columns.empty())
    return {};
  RowStream stream(dataset);
  RowBuffer buffer;
  for (size_t done = 0; done < kFittedRows; done += kRowsAtOnce) {
    stream.fill(buffer, kRowsAtOnce);
    for (const Row &row : buffer.rows())
      addRow(dataset, row, buffer.textOf(row), columns);
  }

  Statistics statistics;
  for (const FittedColumn &column : columns)
    statistics[column.input].push_back({.column = column.name,
                                        .mean = column.moments.mean(),
                                        .deviation = column.moments.deviation()});
  return statistics;
}

} // namespace shardc::runtime

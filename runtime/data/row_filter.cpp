#include "runtime/data/row_filter.h"

#include "runtime/data/fitting.h"

namespace shardc::runtime {

static void checkRange(const Feed &feed, const ValueRange &range, double value) {
  if (range.isId && std::trunc(value) > range.high)
    throw badInput("", "input '{}' gets the id {}, but its table ends at {}", feed.name, value,
                   range.high)
        .fix("export a larger table, or set hash = true for this input under [data.inputs]");
  if (!range.isId && (value < range.low || value > range.high))
    throw badInput("", "the label {} is not from {} to {}", value, range.low, range.high)
        .fix("name the positive labels with `positive` under [data.inputs], or number the classes "
             "from 0");
}

/// `inputs` hold one row.
static void checkRanges(const std::vector<Feed> &feeds, const std::vector<const void *> &inputs) {
  auto input = inputs.begin();
  for (const Feed &feed : feeds) {
    const void *const values = *input++;
    const int64_t count =
        feed.width * (feed.isRagged ? *static_cast<const int64_t *>(*input++) : 1);
    for (int64_t index = 0; index < count && !feed.ranges.empty() && !feed.hasLegacyChecks();
         ++index)
      checkRange(feed, feed.ranges[index % feed.width],
                 feed.dtype == ir::DType::F32
                     ? static_cast<const float *>(values)[index]
                     : static_cast<double>(static_cast<const int64_t *>(values)[index]));
  }
}

// Statistics are fitted on the good rows, so they must not affect which rows are good.
RowFilter::RowFilter(const Dataset &dataset)
    : dataset_(dataset), parser_(dataset, neutralStatistics(dataset)) {}

std::optional<Error> RowFilter::faultOf(const RowBuffer &buffer, const Row &row) {
  try {
    checkRanges(dataset_.feeds, parser_.parse(buffer, {&row, 1}));
    return std::nullopt;
  } catch (const Error &error) {
    if (error.fault() != Fault::BadInput)
      throw;
    return error.place().empty() ? error.at(dataset_.placeOf(row.file, row.line)) : error;
  }
}

std::optional<Error> RowFilter::faultOf(std::string_view text, const Row &origin) {
  single_.clear();
  single_.add(text, origin);
  return faultOf(single_, single_.rows().front());
}

Dataset withLegacyChecks(Dataset dataset) {
  for (Feed &feed : dataset.feeds)
    feed.compatibility = Compatibility::LegacyEncodingAndChecks;
  return dataset;
}

} // namespace shardc::runtime

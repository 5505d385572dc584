#include "runtime/data/row_filter.h"

#include "ir/support/text.h"
#include "runtime/data/notices.h"

namespace shardc::runtime {

/// Statistics are fitted on the good rows, so they cannot have a say in which those are.
static Statistics neutralStatistics(const Dataset &dataset) {
  Statistics statistics;
  for (const Feed &feed : dataset.feeds)
    for (const std::string &name : scaleNames(feed, dataset.inputOf(feed)))
      statistics[feed.name].push_back({.column = name, .deviation = 1});
  return statistics;
}

RowFilter::RowFilter(const Dataset &dataset)
    : dataset_(dataset), parser_(dataset, neutralStatistics(dataset)) {}

bool RowFilter::checkLast(RowBuffer &buffer) {
  ++rows_;
  try {
    parser_.parse(buffer, buffer.rows().last(1));
    return true;
  } catch (const Error &error) {
    if (error.fault() != Fault::BadInput)
      throw;
    if (skipped_++ == 0)
      first_ = error;
    buffer.removeLast();
    return false;
  }
}

void RowFilter::checkSomeAreGood() const {
  if (first_ && skipped_ == rows_)
    throw first_->note(dataset_.spec.place,
                       fmt::format("on_bad_row would skip every row, all {} of them", rows_));
}

void RowFilter::report(bool hasSeenAll) const {
  if (first_ && skipped_ < rows_)
    dataset_.notices->warnOnce(first_->place(),
                               fmt::format("skipped {} of {}{}; in this one, the first, {}",
                                           counted(skipped_, "bad row"),
                                           hasSeenAll ? "" : "the first ", rows_, first_->cause()));
}

} // namespace shardc::runtime

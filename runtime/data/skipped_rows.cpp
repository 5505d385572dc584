#include "runtime/data/skipped_rows.h"

#include "ir/support/text.h"
#include "runtime/data/warning_log.h"

namespace shardc::runtime {

void SkippedRows::addBad(const Error &fault) {
  ++rows_;
  if (skipped_++ == 0)
    first_ = fault;
}

void SkippedRows::check(double fractionDone) {
  constexpr int64_t kAlwaysAllowed = 100;
  if (!first_)
    return;
  const ir::DataSpec &spec = dataset_.spec;
  const bool hasSeenAll = fractionDone >= 1;
  if (hasSeenAll && skipped_ == rows_) {
    hasRefused_ = true;
    throw first_->note(spec.place,
                       fmt::format("on_bad_row would skip every row, all {} of them", rows_));
  }
  // Against an estimate of all rows, so that bad rows at the top weigh no more than others. The
  // margin leaves a close case to the exact count at the end.
  constexpr double kMargin = 1.5;
  const double fraction = static_cast<double>(skipped_) / static_cast<double>(rows_);
  if (skipped_ <= kAlwaysAllowed ||
      (hasSeenAll ? fraction : fraction * fractionDone / kMargin) <= spec.maxBadFraction)
    return;
  hasRefused_ = true;
  throw badInput(first_->place(),
                 "{} of {}{} rows are bad, which is over max_bad_fraction = {}; in this one, the "
                 "first, {}",
                 skipped_, hasSeenAll ? "" : "the first ", rows_, spec.maxBadFraction,
                 first_->cause())
      .fix(first_->advice() + "; to skip so many rows, raise max_bad_fraction under [data]");
}

void SkippedRows::report(bool hasSeenAll) const {
  if (first_ && !hasRefused_)
    dataset_.warnings->warnOnce(
        first_->place(),
        fmt::format("skipped {} of {}{}; in this one, the first, {}", counted(skipped_, "bad row"),
                    hasSeenAll ? "" : "the first ", rows_, first_->cause()));
}

} // namespace shardc::runtime

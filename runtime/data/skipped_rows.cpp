#include "runtime/data/skipped_rows.h"

#include "ir/support/text.h"
#include "runtime/data/warning_log.h"

namespace shardc::runtime {

void SkippedRows::addBad(const Row &row, const Error &fault) {
  ++rows_;
  const std::pair<uint32_t, int64_t> place(row.file, row.line);
  ++skipped_;
  if (first_ && placeOfFirst_ < place)
    return;
  first_ = std::make_shared<const Error>(fault);
  placeOfFirst_ = place;
}

void SkippedRows::check(const Dataset &dataset, double fractionDone) {
  constexpr int64_t kAlwaysAllowed = 100;
  const ir::DataSpec &spec = dataset.spec;
  hasSeenAll_ = fractionDone >= 1;
  if (first_ && hasSeenAll_ && skipped_ == rows_)
    throw first_->note(spec.place,
                       fmt::format("on_bad_row would skip every row, all {} of them", rows_));
  // Against an estimate of all rows, so that bad rows at the top weigh no more than others. The
  // margin leaves a close case to the exact count at the end.
  constexpr double kMargin = 1.5;
  const double fraction = static_cast<double>(skipped_) / static_cast<double>(rows_);
  if (skipped_ <= kAlwaysAllowed ||
      (hasSeenAll_ ? fraction : fraction * fractionDone / kMargin) <= spec.maxBadFraction)
    return;
  if (!first_)
    throw badInput(spec.place, "{} of {} rows are bad, which is over max_bad_fraction = {}",
                   skipped_, rows_, spec.maxBadFraction)
        .fix("correct them, or raise max_bad_fraction under [data]");
  throw badInput(first_->place(),
                 "{} of {}{} rows are bad, which is over max_bad_fraction = {}; in this one, the "
                 "first, {}",
                 skipped_, hasSeenAll_ ? "" : "the first ", rows_, spec.maxBadFraction,
                 first_->cause())
      .fix(first_->advice() + "; to skip so many rows, raise max_bad_fraction under [data]");
}

void SkippedRows::report(const Dataset &dataset) const {
  if (first_)
    dataset.warnings->warnOnce(
        first_->place(),
        fmt::format("skipped {} of {}{}; in this one, the first, {}", counted(skipped_, "bad row"),
                    hasSeenAll_ ? "" : "the first ", rows_, first_->cause()));
}

} // namespace shardc::runtime

#include "runtime/metrics/ranked_scores.h"

#include <algorithm>

namespace shardc::runtime {

void RankedScores::add(llvm::ArrayRef<Entry> entries) {
  constexpr size_t kFewestToSort = 4096;
  entries_.insert(entries_.end(), entries.begin(), entries.end());
  if (entries_.size() >= std::max(kFewestToSort, 2 * sortedCount_))
    sort();
}

llvm::ArrayRef<RankedScores::Entry> RankedScores::sorted() {
  sort();
  return entries_;
}

void RankedScores::sort() {
  std::ranges::sort(entries_, {}, &Entry::score);
  sortedCount_ = 0;
  for (const Entry entry : entries_) {
    // Only exact sums are joined, so that the result does not depend on the order of arrival.
    Entry *last = sortedCount_ > 0 ? &entries_[sortedCount_ - 1] : nullptr;
    if (last != nullptr && last->score == entry.score &&
        double{last->weight + entry.weight} == double{last->weight} + entry.weight)
      last->weight += entry.weight;
    else
      entries_[sortedCount_++] = entry;
  }
  entries_.resize(sortedCount_);
}

namespace {

/// Adds up the weights of sorted entries, from the lowest score on.
struct RunningWeight {
  llvm::ArrayRef<RankedScores::Entry> rest;
  double sum = 0;

  template <typename Holds> double takeWhile(const Holds &holds) {
    for (; !rest.empty() && holds(rest.front().score); rest = rest.drop_front())
      sum += rest.front().weight;
    return sum;
  }
};

} // namespace

std::optional<double> areaUnderCurve(RankedScores &positives, RankedScores &negatives) {
  RunningWeight below{.rest = negatives.sorted()}, upTo = below;
  double positiveWeight = 0, orderedPairs = 0;
  for (const RankedScores::Entry positive : positives.sorted()) {
    const double lower = below.takeWhile([&](float score) { return score < positive.score; });
    const double notHigher = upTo.takeWhile([&](float score) { return score <= positive.score; });
    orderedPairs += positive.weight * (lower + notHigher) / 2;
    positiveWeight += positive.weight;
  }
  const double pairs = positiveWeight * upTo.takeWhile([](float) { return true; });
  return pairs == 0 ? std::nullopt : std::optional(orderedPairs / pairs);
}

} // namespace shardc::runtime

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
template <typename Entry> struct RunningWeight {
  llvm::ArrayRef<Entry> rest;
  double sum = 0;

  template <typename Holds> double takeWhile(const Holds &holds) {
    for (; !rest.empty() && holds(rest.front().score); rest = rest.drop_front())
      sum += rest.front().weight;
    return sum;
  }
};

template <typename Entry>
std::optional<double> areaOfSorted(llvm::ArrayRef<Entry> positives,
                                   llvm::ArrayRef<Entry> negatives) {
  RunningWeight<Entry> below{.rest = negatives}, upTo = below;
  double positiveWeight = 0, orderedPairs = 0;
  for (const Entry &positive : positives) {
    const double lower = below.takeWhile([&](float score) { return score < positive.score; });
    const double notHigher = upTo.takeWhile([&](float score) { return score <= positive.score; });
    orderedPairs += positive.weight * (lower + notHigher) / 2;
    positiveWeight += positive.weight;
  }
  const double pairs = positiveWeight * upTo.takeWhile([](float) { return true; });
  return pairs == 0 ? std::nullopt : std::optional(orderedPairs / pairs);
}

/// Moves `rest` past that group's scores, and gives them.
llvm::ArrayRef<GroupedScore> takeGroup(llvm::ArrayRef<GroupedScore> &rest, uint64_t group) {
  rest = rest.drop_while([&](const GroupedScore &each) { return each.group < group; });
  const auto own = rest.take_while([&](const GroupedScore &each) { return each.group == group; });
  rest = rest.drop_front(own.size());
  return own;
}

} // namespace

std::optional<double> areaUnderCurve(RankedScores &positives, RankedScores &negatives) {
  return areaOfSorted(positives.sorted(), negatives.sorted());
}

std::optional<double> meanAreaOfGroups(llvm::MutableArrayRef<GroupedScore> positives,
                                       llvm::MutableArrayRef<GroupedScore> negatives) {
  std::ranges::sort(positives);
  std::ranges::sort(negatives);
  double sum = 0, examples = 0;
  for (llvm::ArrayRef<GroupedScore> high = positives, low = negatives; !high.empty();) {
    const uint64_t group = high.front().group;
    const auto ownHigh = takeGroup(high, group), ownLow = takeGroup(low, group);
    if (const std::optional<double> area = areaOfSorted(ownHigh, ownLow)) {
      const auto size = static_cast<double>(ownHigh.size() + ownLow.size());
      sum += size * *area;
      examples += size;
    }
  }
  return examples == 0 ? std::nullopt : std::optional(sum / examples);
}

} // namespace shardc::runtime

#include "runtime/report/score_histogram.h"

#include <algorithm>
#include <bit>

namespace shardc::runtime {

void ScoreHistogram::add(float score, bool isPositive) {
  constexpr uint32_t kSign = uint32_t{1} << 31;
  const auto bits = std::bit_cast<uint32_t>(score == 0 ? 0.0F : score);
  bins_.push_back({.key = (bits & kSign) != 0 ? ~bits : bits | kSign,
                   .positives = isPositive ? 1 : 0,
                   .negatives = isPositive ? 0 : 1});
  if (bins_.size() >= 2 * kMostBins)
    compact();
}

void ScoreHistogram::merge(const ScoreHistogram &other) {
  droppedBits_ = std::max(droppedBits_, other.droppedBits_);
  bins_.insert(bins_.end(), other.bins_.begin(), other.bins_.end());
  compact();
}

void ScoreHistogram::compact() {
  std::ranges::sort(bins_, {}, &Bin::key);
  for (;; ++droppedBits_) {
    size_t kept = 0;
    for (Bin bin : bins_) {
      bin.key = bin.key >> droppedBits_ << droppedBits_;
      if (kept > 0 && bins_[kept - 1].key == bin.key) {
        bins_[kept - 1].positives += bin.positives;
        bins_[kept - 1].negatives += bin.negatives;
      } else {
        bins_[kept++] = bin;
      }
    }
    bins_.resize(kept);
    if (kept <= kMostBins)
      return;
  }
}

std::optional<double> ScoreHistogram::auc() const {
  ScoreHistogram sorted = *this;
  sorted.compact();
  double positives = 0, negatives = 0, orderedPairs = 0;
  for (const Bin &bin : sorted.bins_) {
    orderedPairs +=
        static_cast<double>(bin.positives) * (negatives + static_cast<double>(bin.negatives) / 2);
    positives += static_cast<double>(bin.positives);
    negatives += static_cast<double>(bin.negatives);
  }
  if (positives == 0 || negatives == 0)
    return std::nullopt;
  return orderedPairs / (positives * negatives);
}

std::vector<int64_t> ScoreHistogram::toNumbers() const {
  std::vector<int64_t> numbers{droppedBits_};
  for (const Bin &bin : bins_)
    numbers.insert(numbers.end(), {bin.key, bin.positives, bin.negatives});
  return numbers;
}

ScoreHistogram ScoreHistogram::fromNumbers(const int64_t *numbers, size_t count) {
  ScoreHistogram histogram;
  if (count > 0)
    histogram.droppedBits_ = static_cast<int>(std::clamp<int64_t>(numbers[0], 0, 31));
  for (size_t index = 1; index + 2 < count; index += 3)
    histogram.bins_.push_back({.key = static_cast<uint32_t>(numbers[index]),
                               .positives = numbers[index + 1],
                               .negatives = numbers[index + 2]});
  return histogram;
}

} // namespace shardc::runtime

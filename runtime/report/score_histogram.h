#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace shardc::runtime {

/// Counts positives and negatives by score, for an AUC in bounded memory.
///
/// It is exact up to `kMostBins` distinct scores. Past that it drops the scores' lowest bits, as
/// few as it can, so the result does not depend on the order in which scores or parts arrive.
class ScoreHistogram {
public:
  static constexpr size_t kMostBins = size_t{1} << 16;

  void add(float score, bool isPositive);
  void merge(const ScoreHistogram &other);
  bool isEmpty() const { return bins_.empty(); }
  /// Empty unless there are both positives and negatives. A tie counts as a half.
  std::optional<double> auc() const;

  /// For sending to another process, which passes it to `fromNumbers`.
  std::vector<int64_t> toNumbers() const;
  static ScoreHistogram fromNumbers(const int64_t *numbers, size_t count);

private:
  struct Bin {
    /// The score's bits, ordered as the scores are, with the dropped ones cleared.
    uint32_t key = 0;
    int64_t positives = 0, negatives = 0;
  };

  void compact();

  std::vector<Bin> bins_;
  int droppedBits_ = 0;
};

} // namespace shardc::runtime

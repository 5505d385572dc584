#pragma once

#include <llvm/ADT/ArrayRef.h>

#include <optional>
#include <vector>

namespace shardc::runtime {

/// The scores of one class's examples, all of which an exact AUC needs. Equal scores share an
/// entry, so memory follows the distinct scores, and is at most proportional to the examples.
class RankedScores {
public:
  struct Entry {
    float score = 0, weight = 0;
  };

  void add(llvm::ArrayRef<Entry> entries);
  /// In rising order. A score may come several times.
  llvm::ArrayRef<Entry> sorted();

private:
  void sort();

  std::vector<Entry> entries_;
  size_t sortedCount_ = 0;
};

/// The weighted fraction of the pairs of a positive and a negative in which the positive scores
/// higher. A tie counts as a half. Empty unless both classes have some weight.
std::optional<double> areaUnderCurve(RankedScores &positives, RankedScores &negatives);

} // namespace shardc::runtime

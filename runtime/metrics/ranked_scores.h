#pragma once

#include <llvm/ADT/ArrayRef.h>

#include <compare>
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

/// An example's score within its group.
struct GroupedScore {
  uint64_t group = 0;
  float score = 0, weight = 0;

  friend auto operator<=>(const GroupedScore &, const GroupedScore &) = default;
};

/// The weighted fraction of the pairs of a positive and a negative in which the positive scores
/// higher. A tie counts as a half. Empty unless both classes have some weight.
std::optional<double> areaUnderCurve(RankedScores &positives, RankedScores &negatives);

/// The mean of the groups' AUCs, where a group counts by its examples. Empty if no group has an
/// AUC. Sorts the arguments.
std::optional<double> meanAreaOfGroups(llvm::MutableArrayRef<GroupedScore> positives,
                                       llvm::MutableArrayRef<GroupedScore> negatives);

} // namespace shardc::runtime

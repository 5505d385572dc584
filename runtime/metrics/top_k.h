#pragma once

#include "runtime/metrics/queries.h"
#include "runtime/metrics/results.h"

#include <functional>

namespace shardc {
namespace runtime {

/// Recall and NDCG for each K, added up over queries. The sums are in fixed point, so that they do
/// not depend on how the queries are partitioned.
struct RetrievalSums {
  int64_t queries = 0;
  std::vector<int64_t> recall, ndcg;

  void add(const RetrievalSums &other);
  std::vector<RetrievalResult> means(llvm::ArrayRef<int64_t> ranks) const;
};

/// Keeps each query's best candidates while all candidates stream past. Of two with equal scores,
/// the earlier ranks first.
class TopK {
public:
  static constexpr int64_t kMostCandidates = std::numeric_limits<int32_t>::max();

  struct Setup {
    /// Ascending.
    llvm::ArrayRef<int64_t> ranks;
    int64_t width = 0;
    /// Sorted. It must outlive this object.
    const GroupItems &seen;
    std::function<void()> onProgress = [] {};
  };

  /// Each query must have a right item.
  TopK(QueryList queries, Setup setup);

  void add(uint64_t key, llvm::ArrayRef<float> vector);
  RetrievalSums finish();

private:
  struct Entry {
    float score = 0;
    uint32_t number : 31 = 0;
    uint32_t isRight : 1 = 0;
  };

  static bool ranksBefore(const Entry &one, const Entry &other);
  void scoreWaiting();
  void offer(size_t query, llvm::ArrayRef<float> scores);

  QueryList queries_;
  Setup setup_;
  GroupItems rightItems_;
  /// For each query, a heap with its worst entry in front.
  std::vector<std::vector<Entry>> best_;
  /// The candidates that wait to be scored together, and the number of those before them.
  std::vector<uint64_t> keys_;
  std::vector<float> vectors_, scores_;
  int64_t scored_ = 0;
};

} // namespace runtime

SHARDC_PACKED_FIELDS(runtime::RetrievalSums, queries, recall, ndcg);

} // namespace shardc

#include "runtime/metrics/top_k.h"

#include "runtime/simd/matmul.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>
#include <utility>

namespace shardc::runtime {

static constexpr double kFixedPointOne = 0x1p32;
static constexpr int64_t kCandidatesInTile = 1024, kQueriesInTile = 192;

void RetrievalSums::add(const RetrievalSums &other) {
  queries += other.queries;
  std::ranges::transform(recall, other.recall, recall.begin(), std::plus());
  std::ranges::transform(ndcg, other.ndcg, ndcg.begin(), std::plus());
}

std::vector<RetrievalResult> RetrievalSums::means(llvm::ArrayRef<int64_t> ranks) const {
  const auto meanOf = [&](int64_t sum) {
    return static_cast<double>(sum) / kFixedPointOne / static_cast<double>(queries);
  };
  std::vector<RetrievalResult> results;
  for (const auto [index, k] : llvm::enumerate(ranks))
    results.push_back({.k = k, .recall = meanOf(recall[index]), .ndcg = meanOf(ndcg[index])});
  return results;
}

TopK::TopK(QueryList queries, Setup setup)
    : queries_(std::move(queries)), setup_(std::move(setup)), best_(queries_.groups.size()) {
  for (const GroupItems::Pair pair : std::exchange(queries_.rightItems, {}))
    rightItems_.add(pair);
  rightItems_.sort();
}

bool TopK::ranksBefore(const Entry &one, const Entry &other) {
  return one.score > other.score || (one.score == other.score && one.number < other.number);
}

void TopK::add(uint64_t key, llvm::ArrayRef<float> vector) {
  keys_.push_back(key);
  llvm::append_range(vectors_, vector);
  if (std::ssize(keys_) == kCandidatesInTile)
    scoreWaiting();
}

void TopK::offer(size_t query, llvm::ArrayRef<float> scores) {
  std::vector<Entry> &best = best_[query];
  const auto capacity = static_cast<size_t>(setup_.ranks.back());
  const auto scoreToBeat = [&] {
    return best.size() < capacity ? -std::numeric_limits<float>::infinity() : best.front().score;
  };
  const auto isAmong = [&](const GroupItems &items, size_t candidate) {
    return std::ranges::binary_search(
        items.pairs(), GroupItems::Pair{.group = queries_.groups[query], .key = keys_[candidate]});
  };
  best.reserve(std::min(capacity, best.size() + scores.size()));
  float least = scoreToBeat();
  for (size_t candidate = 0; candidate < scores.size(); ++candidate) {
    if (!(scores[candidate] > least) || isAmong(setup_.seen, candidate))
      continue;
    if (best.size() == capacity) {
      std::ranges::pop_heap(best, ranksBefore);
      best.pop_back();
    }
    Entry &entry = best.emplace_back(Entry{.score = scores[candidate]});
    entry.number = scored_ + candidate;
    entry.isRight = isAmong(rightItems_, candidate) ? 1 : 0;
    std::ranges::push_heap(best, ranksBefore);
    least = scoreToBeat();
  }
}

void TopK::scoreWaiting() {
  const int64_t count = std::ssize(keys_), width = setup_.width, queries = std::ssize(best_);
  scores_.resize(kQueriesInTile * count);
  for (int64_t first = 0; first < queries && count > 0; first += kQueriesInTile) {
    const int64_t rows = std::min(kQueriesInTile, queries - first);
    simd::multiply({.data = queries_.vectors.data() + first * width, .stride = width},
                   {.data = vectors_.data(), .stride = width, .transposed = true},
                   {.data = scores_.data(), .stride = count},
                   {.rows = rows, .columns = count, .depth = width});
    for (int64_t row = 0; row < rows; ++row)
      offer(first + row, llvm::ArrayRef(scores_).slice(row * count, count));
    setup_.onProgress();
  }
  scored_ += count;
  keys_.clear();
  vectors_.clear();
}

RetrievalSums TopK::finish() {
  scoreWaiting();
  RetrievalSums sums{.queries = std::ssize(best_)};
  sums.recall = sums.ndcg = std::vector<int64_t>(setup_.ranks.size());
  for (const auto [group, best] : llvm::zip_equal(queries_.groups, best_)) {
    std::ranges::sort(best, ranksBefore);
    const int64_t right = std::ssize(rightItems_.of(group));
    double hits = 0, gain = 0, idealGain = 0;
    int64_t rank = 0;
    for (const auto [index, k] : llvm::enumerate(setup_.ranks)) {
      for (; rank < std::min(k, std::max(right, std::ssize(best))); ++rank) {
        const double discount = 1 / std::log2(rank + 2);
        const bool isHit = rank < std::ssize(best) && best[rank].isRight != 0;
        hits += isHit ? 1 : 0;
        gain += isHit ? discount : 0;
        idealGain += rank < right ? discount : 0;
      }
      sums.recall[index] += std::llround(kFixedPointOne * hits / static_cast<double>(right));
      sums.ndcg[index] += std::llround(kFixedPointOne * gain / idealGain);
    }
  }
  return sums;
}

} // namespace shardc::runtime

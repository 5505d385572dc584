#include "runtime/params/id_slots.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <functional>
#include <limits>

namespace shardc::runtime {

namespace {

/// An id's rank for eviction. The least is evicted first.
struct Age {
  IdSlots::Stamp stamp;
  /// Decides between equal stamps, and favours other ids at each step.
  uint64_t tieBreaker;
  int64_t id;

  static Age of(int64_t id, IdSlots::Stamp stamp) {
    return {.stamp = stamp, .tieBreaker = scrambled(id ^ scrambled(stamp)), .id = id};
  }
  auto operator<=>(const Age &) const = default;
};

} // namespace

using ir::eviction::kSortedAhead;
using ir::eviction::kSpareMembers;

static constexpr IdSlots::Stamp kLeastOfNoIds = std::numeric_limits<IdSlots::Stamp>::max();

IdSlots::IdSlots(ir::RowPartition placement, int64_t limit, bool expires, RowJournal *journal)
    : placement_(placement), journal_(journal), limit_(limit),
      members_(limit > 0 || expires ? placement.virtualShards : 0),
      leastStamps_(expires ? placement.virtualShards : 0, kLeastOfNoIds) {}

int64_t IdSlots::limitOf(int shard) const {
  return limit_ / placement_.virtualShards + (shard < limit_ % placement_.virtualShards ? 1 : 0);
}

int64_t IdSlots::add(int64_t id, Stamp stamp) {
  int64_t index = extent_;
  if (freed_.empty()) {
    ++extent_;
  } else {
    index = freed_.back();
    freed_.pop_back();
  }
  index_.insert(id, index);
  if (!keepsStamps())
    return index;

  stamps_.reserve(extent_ * sizeof(Stamp));
  stampAt(index) = stamp;
  const int shard = placement_.virtualShardOf(id);
  Members &members = members_[shard];
  if (limit_ > 0 && members.size() == limitOf(shard))
    overfull_.push_back(shard);
  if (!leastStamps_.empty())
    leastStamps_[shard] = std::min(leastStamps_[shard], stamp);
  // Doubling beyond the limit would waste up to 8 bytes for each id.
  if (const int64_t size = std::ssize(members.others);
      members.others.size() == members.others.capacity()) {
    const int64_t full = limitOf(shard) + limitOf(shard) / kSpareMembers;
    members.others.reserve(1 +
                           (size < full ? std::min(2 * size, full) : size + size / kSortedAhead));
  }
  members.others.push_back(id);
  return index;
}

void IdSlots::sortOutOldest(Members &members, int64_t count, Stamp now) {
  std::vector<int64_t> indices(members.others.size());
  index_.find(members.others, indices.data());
  std::vector<Age> ages;
  ages.reserve(indices.size());
  for (const auto [id, index] : llvm::zip(members.others, indices))
    ages.push_back(Age::of(id, stampAt(index)));

  const auto firstOld = ages.end() - count;
  std::nth_element(ages.begin(), firstOld, ages.end(), std::greater<>());
  std::sort(firstOld, ages.end(), std::greater<>());
  members.others.clear();
  members.oldest.reserve(count);
  members.sortedAt = now;
  for (auto age = ages.begin(); age != ages.end(); ++age)
    (age < firstOld ? members.others : members.oldest).push_back(age->id);
}

/// Evicts the oldest candidate, unless it has been used since it was sorted out.
void IdSlots::forgetOldest(Members &members) {
  const int64_t id = members.oldest.back(), index = index_.find(id);
  members.oldest.pop_back();
  if (stampAt(index) > members.sortedAt) {
    members.others.push_back(id);
    return;
  }
  if (journal_ != nullptr)
    journal_->beforeRemoval(id, index);
  index_.erase(id);
  stampAt(index) = kForgotten;
  freed_.push_back(static_cast<uint32_t>(index));
}

void IdSlots::trim(Stamp now) {
  for (const int shard : overfull_) {
    Members &members = members_[shard];
    const int64_t limit = limitOf(shard);
    while (members.size() > limit) {
      if (members.oldest.empty())
        sortOutOldest(members, members.size() - limit + limit / kSortedAhead, now);
      forgetOldest(members);
    }
  }
  overfull_.clear();
}

IdSlots::Stamp IdSlots::expireAmong(Members &members, Stamp last, Stamp now) {
  while (members.size() > 0) {
    if (members.oldest.empty())
      sortOutOldest(members, 1 + members.size() / kSortedAhead, now);
    if (const Stamp stamp = stampAt(index_.find(members.oldest.back()));
        stamp > last && stamp <= members.sortedAt)
      return stamp;
    forgetOldest(members);
  }
  return kLeastOfNoIds;
}

void IdSlots::expire(Stamp last, Stamp now) {
  for (size_t shard = 0; shard < leastStamps_.size(); ++shard)
    if (leastStamps_[shard] <= last)
      leastStamps_[shard] = expireAmong(members_[shard], last, now);
}

void IdSlots::predictTrim(llvm::ArrayRef<int64_t> ids, llvm::MutableArrayRef<Stamp> stamps) const {
  if (limit_ == 0 || std::ssize(ids) <= limit_ / placement_.virtualShards)
    return;
  std::vector<int64_t> counts(placement_.virtualShards);
  for (const auto [id, stamp] : llvm::zip(ids, stamps))
    counts[placement_.virtualShardOf(id)] += stamp == kForgotten ? 0 : 1;
  const auto isOverfull = [&](int shard) { return counts[shard] > limitOf(shard); };
  std::vector<std::pair<Age, size_t>> rivals;
  for (const auto [position, id] : llvm::enumerate(ids))
    if (stamps[position] != kForgotten && isOverfull(placement_.virtualShardOf(id)))
      rivals.emplace_back(Age::of(id, stamps[position]), position);
  std::ranges::sort(rivals);
  for (const auto &[age, position] : rivals)
    if (const int shard = placement_.virtualShardOf(age.id); isOverfull(shard)) {
      stamps[position] = kForgotten;
      --counts[shard];
    }
}

} // namespace shardc::runtime

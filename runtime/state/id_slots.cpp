#include "runtime/state/id_slots.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <functional>

namespace shardc::runtime {

IdSlots::IdSlots(ir::RowPlacement placement, int64_t limit)
    : placement_(placement), limit_(limit), members_(limit > 0 ? placement.virtualShards : 0) {}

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
  if (!isLimited())
    return index;

  stamps_.reserve(extent_ * sizeof(Stamp));
  stampAt(index) = stamp;
  const int shard = placement_.virtualShardOf(id);
  Members &members = members_[shard];
  if (members.size() == limitOf(shard))
    overfull_.push_back(shard);
  members.others.push_back(id);
  return index;
}

void IdSlots::sortOutOldest(Members &members, int64_t count) {
  struct Age {
    Stamp stamp;
    /// Decides between equal stamps, and favours other ids at each step.
    uint64_t lot;
    int64_t id;

    auto operator<=>(const Age &) const = default;
  };
  std::vector<int64_t> indices(members.others.size());
  index_.find(members.others, indices.data());
  std::vector<Age> ages;
  ages.reserve(indices.size());
  for (const auto [id, index] : llvm::zip(members.others, indices))
    ages.push_back(
        {.stamp = stampAt(index), .lot = scrambled(id ^ scrambled(stampAt(index))), .id = id});

  const auto firstOld = ages.end() - count;
  std::nth_element(ages.begin(), firstOld, ages.end(), std::greater<>());
  std::sort(firstOld, ages.end(), std::greater<>());
  members.others.clear();
  for (auto age = ages.begin(); age != ages.end(); ++age)
    (age < firstOld ? members.others : members.oldest).push_back(age->id);
}

/// Or finds that it has been used since it was sorted out, and so is among the newest.
void IdSlots::forgetOldest(Members &members) {
  const int64_t id = members.oldest.back(), index = index_.find(id);
  members.oldest.pop_back();
  if (stampAt(index) > members.sortedAt) {
    members.others.push_back(id);
    return;
  }
  index_.erase(id);
  stampAt(index) = kForgotten;
  freed_.push_back(static_cast<uint32_t>(index));
}

void IdSlots::trim(Stamp now) {
  constexpr int64_t kSortedAhead = 8;
  for (const int shard : overfull_) {
    Members &members = members_[shard];
    const int64_t limit = limitOf(shard);
    while (members.size() > limit) {
      if (members.oldest.empty()) {
        sortOutOldest(members, members.size() - limit + limit / kSortedAhead);
        members.sortedAt = now;
      }
      forgetOldest(members);
    }
  }
  overfull_.clear();
}

} // namespace shardc::runtime

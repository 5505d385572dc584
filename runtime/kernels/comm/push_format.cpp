#include "runtime/kernels/comm/push_format.h"

#include "runtime/simd/elementwise.h"
#include "runtime/simd/rows.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::runtime::comm {

static int64_t countersOf(const Route &route) {
  return std::ranges::count_if(route.items, &Route::Item::isCounter);
}

PushPacker::PushPacker(const ir::OpView &op, Channel &channel)
    : channel_(&channel), route_(op, ir::Direction::Send), sets_(route_.idSets) {}

void PushPacker::partition(const Call &call) {
  int partitioned = 0;
  for (const auto [index, item] : llvm::enumerate(route_.items))
    if (item.idSet == partitioned)
      sets_[partitioned++].partition(call.operand(index).ids(), route_.placements[item.idSet],
                                     route_.servers);
}

MessageWriter PushPacker::pack(const Call &call, int server, std::optional<int64_t> pushes) const {
  const auto rowsOf = [&](int set) { return sets_[set].countOn(server); };
  MessageWriter message(*channel_,
                        (pushes ? 1 : 0) + integersFor(sets_, server) + countersOf(route_),
                        route_.floatsOn(server, rowsOf));
  if (pushes)
    *message.claim<int64_t>(1) = *pushes;
  for (const PartitionedRows &set : sets_)
    set.writeIds(server, message);
  for (const auto [index, item] : llvm::enumerate(route_.items))
    if (item.isCounter())
      *message.claim<int64_t>(1) = *call.operand(index).i64();
  for (const auto [index, item] : llvm::enumerate(route_.items)) {
    const Tensor &value = call.operand(index);
    auto *room = message.claim<float>(item.floatsOn(server, rowsOf));
    if (item.isTable())
      sets_[item.idSet].gather(server, {.data = value.f32(), .width = value.width()}, room);
    else if (!item.isCounter())
      std::copy_n(value.f32() + item.slices[server].first, item.slices[server].count, room);
  }
  return message;
}

void PushMerger::mergeIds() {
  // Finding an id costs about as much as touching this many floats.
  constexpr int64_t kCostOfAnId = 16;
  for (RowMerge &set : sets_) {
    set.reset();
    for (MessageReader &push : pushes_)
      set.add(push.takeIds());
  }
  if (pushes_.size() == 1)
    return;
  int64_t cost = 0;
  for (const Route::Item &item : route_.items)
    for (size_t push = 0; item.isTable() && push < pushes_.size(); ++push)
      cost += sets_[item.idSet].rowsOf(push) * (kCostOfAnId + item.parameter->width());
  parts_ = pool_->partsFor(cost);
  for (RowMerge &set : sets_)
    set.split(parts_);
  pool_->forEachPart(parts_, [&](int64_t part) {
    for (RowMerge &set : sets_)
      set.findDistinct(part);
  });
  for (RowMerge &set : sets_)
    if (!set.join())
      throw pushes_.front().malformed();
}

void PushMerger::widenAll(int server) {
  for (size_t push = 0; push < pushes_.size(); ++push) {
    const auto rowsOf = [&](int set) { return sets_[set].rowsOf(push); };
    pushes_[push].widen(*channel_, route_.wire, route_.floatsOn(server, rowsOf));
  }
}

int64_t PushMerger::sumOfIntegers() {
  int64_t sum = 0;
  for (MessageReader &push : pushes_)
    sum += push.take<int64_t>(1).front();
  return sum;
}

int64_t PushMerger::agreedInteger() {
  const int64_t value = pushes_.front().take<int64_t>(1).front();
  for (MessageReader &push : llvm::drop_begin(pushes_))
    if (push.take<int64_t>(1).front() != value)
      throw push.malformed();
  return value;
}

void PushMerger::takeTerms(int server) {
  for (Sum &sum : sums_)
    sum.terms.clear();
  for (size_t push = 0; push < pushes_.size(); ++push) {
    const auto rowsOf = [&](int set) { return sets_[set].rowsOf(push); };
    for (auto [item, sum] : llvm::zip_equal(route_.items, sums_))
      sum.terms.push_back(pushes_[push].take<float>(item.floatsOn(server, rowsOf)).data());
    pushes_[push].expectEnd();
  }
}

void PushMerger::sumDense(const Sum &sum, LoopPart::Range floats) {
  // A tile of the sum stays in the cache while all pushes are added to it.
  constexpr int64_t kTile = 4096;
  for (int64_t begin = floats.begin; begin < floats.end; begin += kTile) {
    const float *total = sum.terms.front() + begin;
    for (const float *term : llvm::drop_begin(sum.terms)) {
      simd::combine<formula::Add>({.data = total}, {.data = term + begin}, sum.total + begin, 1,
                                  std::min(kTile, floats.end - begin));
      total = sum.total + begin;
    }
  }
}

// A thread takes all terms of its part of a sum, so the threads change no bit.
void PushMerger::sumTerms(int server) {
  pool_->forEachPart(parts_, [&](int64_t part) {
    for (RowMerge &set : sets_)
      set.listIds(part);
    for (const auto [item, sum] : llvm::zip_equal(route_.items, sums_))
      if (item.isTable())
        sets_[item.idSet].sum(part, sum.terms, item.parameter->width(), sum.total);
  });
  splitLoops(*pool_, route_.denseFloatsOn(server) * std::ssize(pushes_), [&](LoopPart part) {
    for (const auto [item, sum] : llvm::zip_equal(route_.items, sums_))
      if (!item.isTable() && !item.isCounter())
        sumDense(sum, part.ofFloats(item.slices[server].count));
  });
}

void PushMerger::mergeIntoResults(const Call &call, const CommKernelState &state) {
  const int server = state.self.index;
  mergeIds();
  for (const auto [index, item] : llvm::enumerate(route_.items))
    if (item.isCounter())
      *call.result(index).i64() = agreedInteger();
  widenAll(server);
  takeTerms(server);
  const bool staysInPush = pushes_.size() == 1;
  for (const auto [index, item, sum] : llvm::enumerate(route_.items, sums_)) {
    if (item.isCounter())
      continue;
    Tensor &result = call.resizeResult(index, item.isTable() ? mergedRows(item.idSet)
                                                             : item.slices[server].count);
    if (staysInPush)
      result.data = const_cast<float *>(sum.terms.front());
    if (item.isTable())
      result.rowIds = const_cast<int64_t *>(sets_[item.idSet].ids().data());
    sum.total = result.f32();
  }
  if (staysInPush)
    pushes_.front().leaveWith(state.comm.lent);
  else
    sumTerms(server);
  pushes_.clear();
}

MessageWriter PushMerger::mergeQueued(int server) {
  const int64_t pushes = sumOfIntegers();
  mergeIds();
  const auto rowsOf = [&](int set) { return mergedRows(set); };
  int64_t integers = 1 + countersOf(route_);
  for (const RowMerge &set : sets_)
    integers += 1 + std::ssize(set.ids());
  MessageWriter message(*channel_, integers, route_.floatsOn(server, rowsOf));
  *message.claim<int64_t>(1) = pushes;
  auto *ids = message.claim<int64_t>(integers - 1 - countersOf(route_));
  for (const Route::Item &item : route_.items)
    if (item.isCounter())
      *message.claim<int64_t>(1) = sumOfIntegers();
  for (auto [item, sum] : llvm::zip_equal(route_.items, sums_))
    sum.total = message.claim<float>(item.floatsOn(server, rowsOf));
  takeTerms(server);
  sumTerms(server);
  for (const RowMerge &set : sets_) {
    *ids++ = std::ssize(set.ids());
    ids = std::ranges::copy(set.ids(), ids).out;
  }
  pushes_.clear();
  return message;
}

} // namespace shardc::runtime::comm

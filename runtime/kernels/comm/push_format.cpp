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
  for (MergedSet &set : sets_) {
    set.lists.clear();
    for (MessageReader &push : pushes_)
      set.lists.push_back(push.takeIds());
    if (pushes_.size() == 1)
      set.ids = set.lists.front();
    else
      findDistinct(set);
  }
}

void PushMerger::findDistinct(MergedSet &set) {
  size_t most = 0;
  for (const llvm::ArrayRef<int64_t> list : set.lists)
    most += list.size();
  set.room.resize(most);
  set.inverse.resize(most);
  distinct_.reset(set.room.data(), static_cast<int64_t>(most));
  // The first list's inverse indices are just 0, 1, 2 and so on, so those of the other lists
  // overwrite them.
  distinct_.add(set.lists.front(), set.inverse.data());
  if (distinct_.count() != std::ssize(set.lists.front()))
    throw pushes_.front().malformed();
  int64_t *next = set.inverse.data();
  for (const llvm::ArrayRef<int64_t> list : llvm::drop_begin(set.lists)) {
    distinct_.add(list, next);
    next += list.size();
  }
  set.ids = llvm::ArrayRef(set.room).take_front(distinct_.count());
}

void PushMerger::widenAll(int server) {
  for (size_t push = 0; push < pushes_.size(); ++push) {
    const auto rowsOf = [&](int set) { return std::ssize(sets_[set].lists[push]); };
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

void PushMerger::sumRows(const MergedSet &set, int64_t width, float *sum) {
  const llvm::ArrayRef<float> first =
      pushes_.front().take<float>(std::ssize(set.lists.front()) * width);
  std::fill(std::ranges::copy(first, sum).out, sum + std::ssize(set.ids) * width, 0.0F);
  llvm::ArrayRef<int64_t> inverse = set.inverse;
  for (size_t push = 1; push < pushes_.size(); ++push) {
    const int64_t rows = std::ssize(set.lists[push]);
    simd::scatterAddRows(pushes_[push].take<float>(rows * width).data(), inverse.take_front(rows),
                         {.data = sum, .width = width});
    inverse = inverse.drop_front(rows);
  }
}

void PushMerger::sumDense(int64_t count, float *sum) {
  terms_.clear();
  for (MessageReader &push : pushes_)
    terms_.push_back(push.take<float>(count).data());
  // A tile of the sum stays in the cache while all pushes are added to it.
  constexpr int64_t kTile = 4096;
  for (int64_t begin = 0; begin < count; begin += kTile) {
    const float *total = terms_.front() + begin;
    for (const float *term : llvm::drop_begin(terms_)) {
      simd::combine<formula::Add>({.data = total}, {.data = term + begin}, sum + begin, 1,
                                  std::min(kTile, count - begin));
      total = sum + begin;
    }
  }
}

/// Needs two pushes or more.
void PushMerger::sumFloats(const Route::Item &item, int server, float *sum) {
  if (item.isTable())
    sumRows(sets_[item.idSet], item.parameter->width(), sum);
  else
    sumDense(item.slices[server].count, sum);
}

void PushMerger::lendOnlyPush(const Route::Item &item, Tensor &result) {
  if (item.isTable())
    result.rowIds = const_cast<int64_t *>(sets_[item.idSet].ids.data());
  result.data = const_cast<float *>(pushes_.front().take<float>(result.elements()).data());
}

void PushMerger::expectEnds() const {
  for (const MessageReader &push : pushes_)
    push.expectEnd();
}

void PushMerger::mergeIntoResults(const Call &call, const CommKernelState &state) {
  const int server = state.self.index;
  mergeIds();
  for (const auto [index, item] : llvm::enumerate(route_.items))
    if (item.isCounter())
      *call.result(index).i64() = agreedInteger();
  widenAll(server);
  for (const auto [index, item] : llvm::enumerate(route_.items)) {
    if (item.isCounter())
      continue;
    Tensor &sum = call.resizeResult(index, item.isTable() ? mergedRows(item.idSet)
                                                          : item.slices[server].count);
    if (pushes_.size() == 1) {
      lendOnlyPush(item, sum);
      continue;
    }
    if (item.isTable())
      std::ranges::copy(sets_[item.idSet].ids, sum.rowIds);
    sumFloats(item, server, sum.f32());
  }
  expectEnds();
  if (pushes_.size() == 1)
    pushes_.front().leaveWith(state.comm.lent);
  pushes_.clear();
}

MessageWriter PushMerger::mergeQueued(int server) {
  const int64_t pushes = sumOfIntegers();
  mergeIds();
  const auto rowsOf = [&](int set) { return mergedRows(set); };
  int64_t integers = 1 + countersOf(route_);
  for (const MergedSet &set : sets_)
    integers += 1 + std::ssize(set.ids);
  MessageWriter message(*channel_, integers, route_.floatsOn(server, rowsOf));
  *message.claim<int64_t>(1) = pushes;
  for (const MergedSet &set : sets_)
    message.addIds(set.ids);
  for (const Route::Item &item : route_.items)
    if (item.isCounter())
      *message.claim<int64_t>(1) = sumOfIntegers();
  for (const Route::Item &item : route_.items)
    if (!item.isCounter())
      sumFloats(item, server, message.claim<float>(item.floatsOn(server, rowsOf)));
  expectEnds();
  pushes_.clear();
  return message;
}

} // namespace shardc::runtime::comm

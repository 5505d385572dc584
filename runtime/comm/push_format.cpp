#include "runtime/comm/push_format.h"

#include "runtime/simd/elementwise.h"
#include "runtime/simd/rows.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::runtime::comm {

PushPacker::PushPacker(const ir::OpView &op, Channel &channel)
    : channel_(&channel), route_(op, ir::Direction::Send), sets_(route_.idSets) {}

void PushPacker::deal(const Call &call) {
  int dealt = 0;
  for (const auto [index, item] : llvm::enumerate(route_.items))
    if (item.idSet == dealt)
      sets_[dealt++].deal(call.operand(index).ids(), route_.placements[item.idSet], route_.servers);
}

int64_t PushPacker::floatsOf(const Route::Item &item, int server) const {
  if (item.isCounter())
    return 0;
  return item.isTable() ? sets_[item.idSet].countOn(server) * item.parameter->width()
                        : item.pieces[server].count;
}

MessageWriter PushPacker::pack(const Call &call, int server, std::optional<int64_t> pushes) const {
  int64_t integers = integersFor(sets_, server) + (pushes ? 1 : 0), floats = 0;
  for (const Route::Item &item : route_.items) {
    integers += item.isCounter() ? 1 : 0;
    floats += floatsOf(item, server);
  }
  MessageWriter message(*channel_, integers, floats);
  if (pushes)
    *message.claim<int64_t>(1) = *pushes;
  for (const DealtRows &set : sets_)
    set.writeIds(server, message);
  for (const auto [index, item] : llvm::enumerate(route_.items))
    if (item.isCounter())
      *message.claim<int64_t>(1) = *call.operand(index).i64();
  for (const auto [index, item] : llvm::enumerate(route_.items)) {
    const Tensor &value = call.operand(index);
    auto *room = message.claim<float>(floatsOf(item, server));
    if (item.isTable())
      simd::gatherRows({.data = value.f32(), .width = value.width()},
                       sets_[item.idSet].positionsOn(server), room);
    else if (!item.isCounter())
      std::copy_n(value.f32() + item.pieces[server].first, item.pieces[server].count, room);
  }
  return message;
}

void PushMerger::mergeIds() {
  for (MergedSet &set : sets_) {
    set.places.resize(pushes_.size());
    int64_t most = 0;
    for (const auto [push, places] : llvm::zip(pushes_, set.places)) {
      const llvm::ArrayRef<int64_t> ids = push.takeIds();
      places.assign(ids.begin(), ids.end());
      most += std::ssize(ids);
    }
    set.ids.resize(most);
    distinct_.reset(set.ids.data(), most);
    for (std::vector<int64_t> &places : set.places)
      for (int64_t &idThenPlace : places)
        idThenPlace = distinct_.placeOf(idThenPlace);
    set.ids.resize(distinct_.count());
  }
}

void PushMerger::widenAll(int server) {
  for (size_t push = 0; push < pushes_.size(); ++push) {
    const auto rowsOf = [&](int set) { return std::ssize(sets_[set].places[push]); };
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

int64_t PushMerger::unitsOf(const Route::Item &item, int server) const {
  return item.isTable() ? std::ssize(sets_[item.idSet].ids) : item.pieces[server].count;
}

void PushMerger::sumFloats(const Route::Item &item, int server, float *sum) {
  const int64_t count = unitsOf(item, server);
  if (item.isTable()) {
    const int64_t width = item.parameter->width();
    std::fill_n(sum, count * width, 0.0F);
    for (const auto [push, places] : llvm::zip(pushes_, sets_[item.idSet].places))
      simd::scatterAddRows(push.take<float>(std::ssize(places) * width).data(), places,
                           {.data = sum, .width = width});
    return;
  }
  const float *total = pushes_.front().take<float>(count).data();
  if (pushes_.size() == 1)
    std::copy_n(total, count, sum);
  for (MessageReader &push : llvm::drop_begin(pushes_)) {
    simd::combine(simd::Binary::Add, {.data = total}, {.data = push.take<float>(count).data()}, sum,
                  1, count);
    total = sum;
  }
}

void PushMerger::finish() {
  for (const MessageReader &push : pushes_)
    push.expectEnd();
  pushes_.clear();
}

void PushMerger::mergeIntoResults(const Call &call, int server) {
  mergeIds();
  for (const auto [index, item] : llvm::enumerate(route_.items))
    if (item.isCounter())
      *call.result(index).i64() = agreedInteger();
  widenAll(server);
  for (const auto [index, item] : llvm::enumerate(route_.items)) {
    if (item.isCounter())
      continue;
    const Tensor &sum = call.resizeResult(index, unitsOf(item, server));
    if (item.isTable())
      std::ranges::copy(sets_[item.idSet].ids, sum.rowIds);
    sumFloats(item, server, sum.f32());
  }
  finish();
}

MessageWriter PushMerger::mergeQueued(int server) {
  std::vector<int64_t> integers{sumOfIntegers()};
  mergeIds();
  for (const MergedSet &set : sets_) {
    integers.push_back(std::ssize(set.ids));
    llvm::append_range(integers, set.ids);
  }
  const auto floatsOf = [&](const Route::Item &item) {
    return unitsOf(item, server) * (item.isTable() ? item.parameter->width() : 1);
  };
  int64_t floats = 0;
  for (const Route::Item &item : route_.items) {
    if (item.isCounter())
      integers.push_back(sumOfIntegers());
    else
      floats += floatsOf(item);
  }
  MessageWriter message(*channel_, std::ssize(integers), floats);
  std::ranges::copy(integers, message.claim<int64_t>(std::ssize(integers)));
  for (const Route::Item &item : route_.items)
    if (!item.isCounter())
      sumFloats(item, server, message.claim<float>(floatsOf(item)));
  finish();
  return message;
}

} // namespace shardc::runtime::comm

// A push holds each set of ids, then the step counter, then the floats of each gradient.
#include "runtime/comm/comm_kernels.h"
#include "runtime/comm/route.h"
#include "runtime/simd/elementwise.h"
#include "runtime/simd/rows.h"
#include "runtime/state/distinct_index.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::runtime::comm {

namespace {

class Push {
public:
  explicit Push(const KernelSite &site)
      : channel_(&site.state.channel), route_(site.op, ir::Direction::Send), sets_(route_.idSets) {}

  void operator()(const Call &call) {
    int dealt = 0;
    for (const auto [index, item] : llvm::enumerate(route_.items))
      if (item.idSet == dealt)
        sets_[dealt++].deal(call.operand(index).ids(), item.parameter->isHashed, route_.servers);
    for (int server = 0; server < route_.servers; ++server)
      sendTo(server, call);
  }

private:
  int64_t floatsOf(const Route::Item &item, int server) const {
    if (item.isCounter())
      return 0;
    return item.isTable() ? sets_[item.idSet].countOn(server) * item.parameter->width()
                          : item.pieces[server].count;
  }

  void sendTo(int server, const Call &call) const {
    int64_t integers = integersFor(sets_, server), floats = 0;
    for (const Route::Item &item : route_.items) {
      integers += item.isCounter() ? 1 : 0;
      floats += floatsOf(item, server);
    }
    MessageWriter message(*channel_, integers, floats);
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
    message.send(Peer::server(server), route_.edge);
  }

  Channel *channel_;
  Route route_;
  std::vector<DealtRows> sets_;
};

/// Adds in rank order, not arrival order: float addition is not associative, and a rerun must give
/// the same bits however the network behaved.
class MergePush {
public:
  explicit MergePush(const KernelSite &site)
      : state_(&site.state), route_(site.op, ir::Direction::Send), sets_(route_.idSets) {}

  void operator()(const Call &call) {
    for (int trainer = 0; trainer < route_.trainers; ++trainer)
      pushes_.emplace_back(state_->channel, Peer::trainer(trainer), route_.edge);
    for (MergedSet &set : sets_)
      mergeIds(set);
    for (const auto [index, item] : llvm::enumerate(route_.items))
      if (item.isCounter())
        *call.result(index).i64() = agreedStep();
    for (const auto [index, item] : llvm::enumerate(route_.items)) {
      if (item.isTable())
        sumRows(sets_[item.idSet], call.resizeResult(index, std::ssize(sets_[item.idSet].ids)));
      else if (!item.isCounter())
        sumDense(call.resizeResult(index, item.pieces[state_->self.index].count));
    }
    for (const MessageReader &push : pushes_)
      push.expectEnd();
    pushes_.clear();
  }

private:
  struct MergedSet {
    std::vector<int64_t> ids;
    /// For each trainer, where each of its rows is in `ids`.
    std::vector<std::vector<int64_t>> places;
  };

  void mergeIds(MergedSet &set) {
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

  int64_t agreedStep() {
    const int64_t step = pushes_.front().take<int64_t>(1).front();
    for (MessageReader &push : llvm::drop_begin(pushes_))
      if (push.take<int64_t>(1).front() != step)
        throw push.malformed();
    return step;
  }

  void sumRows(const MergedSet &set, const Tensor &sum) {
    std::ranges::copy(set.ids, sum.rowIds);
    std::fill_n(sum.f32(), sum.elements(), 0.0F);
    for (const auto [push, places] : llvm::zip(pushes_, set.places))
      simd::scatterAddRows(push.take<float>(std::ssize(places) * sum.width()).data(), places,
                           {.data = sum.f32(), .width = sum.width()});
  }

  void sumDense(const Tensor &sum) {
    const int64_t count = sum.elements();
    const float *total = pushes_.front().take<float>(count).data();
    if (pushes_.size() == 1)
      std::copy_n(total, count, sum.f32());
    for (MessageReader &push : llvm::drop_begin(pushes_)) {
      simd::combine(simd::Binary::Add, {.data = total}, {.data = push.take<float>(count).data()},
                    sum.f32(), 1, count);
      total = sum.f32();
    }
  }

  RoleState *state_;
  Route route_;
  std::vector<MergedSet> sets_;
  std::vector<MessageReader> pushes_;
  DistinctIndex distinct_;
};

} // namespace

Kernel push(const KernelSite &site) { return Push(site); }
Kernel mergePush(const KernelSite &site) { return MergePush(site); }

} // namespace shardc::runtime::comm

#pragma once

#include "runtime/executor/kernel.h"
#include "runtime/kernels/comm/route.h"
#include "runtime/params/distinct_index.h"

#include <optional>

/// A push holds each set of ids, then the step counter, then the floats of each value. A queued
/// push starts with the number of pushes that it stands for.
namespace shardc::runtime::comm {

/// Makes a trainer's messages from an op's operands.
class PushPacker {
public:
  PushPacker(const ir::OpView &op, Channel &channel);

  const Route &route() const { return route_; }
  void partition(const Call &call);
  /// Call `partition` first.
  MessageWriter pack(const Call &call, int server,
                     std::optional<int64_t> pushes = std::nullopt) const;

private:
  Channel *channel_;
  Route route_;
  std::vector<PartitionedRows> sets_;
};

/// Adds up the pushes that are meant for one server, in the order given: float addition is not
/// associative, and a rerun must give the same bits however the network behaved.
class PushMerger {
public:
  PushMerger(Route route, Channel &channel)
      : channel_(&channel), route_(std::move(route)), sets_(route_.idSets) {}

  const Route &route() const { return route_; }
  void add(MessageReader push) { pushes_.push_back(std::move(push)); }
  /// Takes the next integer of each push.
  int64_t sumOfIntegers();

  /// Consumes the pushes of a round, which must agree on the counter. The results of a single push
  /// point into its message, which then moves to `state.comm.lent`.
  void mergeIntoResults(const Call &call, const CommKernelState &state);
  /// Consumes two or more queued pushes, and gives their sum as one push.
  MessageWriter mergeQueued(int server);

private:
  struct MergedSet {
    /// The ids of each push.
    std::vector<llvm::ArrayRef<int64_t>> lists;
    /// The distinct ids of all lists, starting with the first list.
    llvm::ArrayRef<int64_t> ids;
    /// The inverse indices into `ids` of all lists but the first, end to end.
    std::vector<int64_t> inverse;
    std::vector<int64_t> room;
  };

  void mergeIds();
  void findDistinct(MergedSet &set);
  void widenAll(int server);
  int64_t agreedInteger();
  int64_t mergedRows(int idSet) const { return std::ssize(sets_[idSet].ids); }
  void lendOnlyPush(const Route::Item &item, Tensor &result);
  void sumFloats(const Route::Item &item, int server, float *sum);
  void sumRows(const MergedSet &set, int64_t width, float *sum);
  void sumDense(int64_t count, float *sum);
  void expectEnds() const;

  Channel *channel_;
  Route route_;
  std::vector<MergedSet> sets_;
  std::vector<MessageReader> pushes_;
  DistinctIndex distinct_;
  /// One dense item of each push.
  std::vector<const float *> terms_;
};

} // namespace shardc::runtime::comm

#pragma once

#include "runtime/executor/kernel.h"
#include "runtime/kernels/comm/route.h"
#include "runtime/kernels/comm/row_merge.h"
#include "runtime/kernels/common/loop_part.h"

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
  PushMerger(Route route, Channel &channel, ThreadPool &pool)
      : channel_(&channel), pool_(&pool), route_(std::move(route)),
        sets_(route_.placements.begin(), route_.placements.end()), sums_(route_.items.size()) {}

  const Route &route() const { return route_; }
  void add(MessageReader push) { pushes_.push_back(std::move(push)); }
  /// Takes the next integer of each push.
  int64_t sumOfIntegers();

  /// Consumes the pushes of a round, which must agree on the counter. The results of a single push
  /// point into its message, which then moves to `state.comm.lent`. Merged ids stay in this object.
  void mergeIntoResults(const Call &call, const CommKernelState &state);
  /// Consumes two or more queued pushes, and gives their sum as one push.
  MessageWriter mergeQueued(int server);

private:
  /// One item's floats in each push, and the place of their sum.
  struct Sum {
    std::vector<const float *> terms;
    float *total = nullptr;
  };

  void mergeIds();
  void widenAll(int server);
  int64_t agreedInteger();
  int64_t mergedRows(int idSet) const { return std::ssize(sets_[idSet].ids()); }
  /// Takes the floats, which end each push.
  void takeTerms(int server);
  /// Completes the merged ids too. Needs two pushes or more.
  void sumTerms(int server);
  static void sumDense(const Sum &sum, LoopPart::Range floats);

  Channel *channel_;
  ThreadPool *pool_;
  Route route_;
  std::vector<RowMerge> sets_;
  /// Of each set of ids.
  int64_t parts_ = 1;
  std::vector<MessageReader> pushes_;
  /// For each item.
  std::vector<Sum> sums_;
};

} // namespace shardc::runtime::comm

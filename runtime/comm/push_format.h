#pragma once

#include "runtime/comm/route.h"
#include "runtime/executor/kernel.h"
#include "runtime/state/distinct_index.h"

#include <optional>

/// A push holds each set of ids, then the step counter, then the floats of each value. A queued
/// push starts with the number of pushes that it stands for.
namespace shardc::runtime::comm {

/// Makes a trainer's messages from an op's operands.
class PushPacker {
public:
  PushPacker(const ir::OpView &op, Channel &channel);

  const Route &route() const { return route_; }
  void deal(const Call &call);
  /// After `deal`.
  MessageWriter pack(const Call &call, int server,
                     std::optional<int64_t> pushes = std::nullopt) const;

private:
  int64_t floatsOf(const Route::Item &item, int server) const;

  Channel *channel_;
  Route route_;
  std::vector<DealtRows> sets_;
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

  /// Each of these uses the pushes up. The first is for a round, whose pushes agree on the counter.
  void mergeIntoResults(const Call &call, int server);
  MessageWriter mergeQueued(int server);

private:
  struct MergedSet {
    std::vector<int64_t> ids;
    /// For each push, where each of its rows is in `ids`.
    std::vector<std::vector<int64_t>> places;
  };

  void mergeIds();
  void widenAll(int server);
  int64_t agreedInteger();
  /// Rows of a table, or elements of a dense piece.
  int64_t unitsOf(const Route::Item &item, int server) const;
  void sumFloats(const Route::Item &item, int server, float *sum);
  void finish();

  Channel *channel_;
  Route route_;
  std::vector<MergedSet> sets_;
  std::vector<MessageReader> pushes_;
  DistinctIndex distinct_;
};

} // namespace shardc::runtime::comm

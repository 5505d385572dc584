#pragma once

#include "ir/core/module.h"

/// The time that an embedding table adds to a step, under each placement.
namespace shardc::passes {

/// The distinct ids of a step.
struct DistinctIds {
  double inLocalBatch = 0, inGlobalBatch = 0;
};

struct TableLoad {
  const ir::Parameter *table = nullptr;
  DistinctIds ids;
  /// The tables that are looked up by the same ids, this one included. They share the ids' cost.
  int tablesOfList = 1;
  bool isTrained = true;
};

double secondsOf(const TableLoad &load, ir::Placement placement, const ir::Cluster &cluster);
/// What a step pays once, as soon as any table is sharded.
double secondsOfExchanges(const ir::Cluster &cluster);

} // namespace shardc::passes

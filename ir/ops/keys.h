#pragma once

#include "ir/core/op_def.h"

#include <vector>

/// A key is a 32-bit number for one row among those of all tables, so that one sort serves them
/// all. Each group of lists of ids has a range of keys, and one key above all stands for padding.
namespace shardc::ir {

/// The most rows of a program's keyed tables, and the most ids of a batch. Their sum fits 32 bits.
inline constexpr int64_t kMostKeys = 2'000'000'000;

/// The lists that choose among the same rows.
struct KeyGroup {
  /// Null where the lists hold inverse indices into a batch's distinct rows.
  const Parameter *table = nullptr;
  size_t firstList = 0, endList = 0;
};

/// Of a `row_keys`.
std::vector<KeyGroup> keyGroupsOf(const OpView &op);

} // namespace shardc::ir

#pragma once

#include "ir/core/module.h"
#include "runtime/data/feed.h"

/// The columns that metrics and the sampler of negatives read beside a program's inputs.
namespace shardc::runtime {

inline constexpr const char *kGroupFeed = "eval.group_by", *kQueryFeed = "retrieval.group_by",
                            *kRelevanceFeed = "retrieval.label";

/// What to read from some files: a [data] section with an entry for each feed.
struct Reading {
  ir::DataSpec spec;
  std::vector<Feed> feeds;

  /// Adds a side feed with the hash of each row's cell, which is equal for equal texts.
  void addHashed(const char *feed, const std::string &column, const std::string &place);
  /// Adds the key feed of [retrieval]. With `takesLists`, a row may name several items.
  void addKeys(const ir::Job &job, bool takesLists);
  void addRelevance(ir::InputSpec label);
};

} // namespace shardc::runtime

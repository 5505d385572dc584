#pragma once

#include "ir/core/module.h"
#include "runtime/data/candidate_keys.h"

/// The columns that metrics and the sampler of negatives read beside a program's inputs.
namespace shardc::runtime {

inline constexpr const char *kGroupFeed = "eval.group_by", *kQueryFeed = "retrieval.group_by",
                            *kRelevanceFeed = "retrieval.label";

/// What to read from some files.
struct Reading {
  /// Has an entry for each feed in turn, and then the job's own entries, whose columns show a
  /// file's decimal mark even where they are not read.
  ir::DataSpec spec;
  std::vector<Feed> feeds;

  void add(ir::InputSpec entry, Feed feed);
  /// Adds a side feed with a number for each row's cell. That is the cell's own if the model reads
  /// the column as integers, and otherwise its hash.
  void addIdentity(const ir::Module &plan, const char *feed, const std::string &column,
                   const std::string &place);
  /// Adds the key feed of [retrieval]. With `takesLists`, a row may name several items.
  void addKeys(const ir::Module &plan, bool takesLists);
  void addRelevance(ir::InputSpec label);
};

/// Like `forEachKey`, but leaves out the rows whose relevance is 0.
void forEachRightItem(const Dataset &rows, const Batch &batch,
                      llvm::function_ref<void(int64_t row, uint64_t key)> visit);

} // namespace shardc::runtime

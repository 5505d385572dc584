#pragma once

#include "ir/core/placement.h"
#include "runtime/params/distinct_index.h"

#include <llvm/ADT/ArrayRef.h>

#include <vector>

namespace shardc::runtime::comm {

/// Adds up lists of rows by their ids. The ids are split by virtual shard into parts, which threads
/// may work on at once. A row's terms and a virtual shard's ids keep their order, so the number of
/// parts changes no bit of a table.
class RowMerge {
public:
  explicit RowMerge(ir::RowPartition placement);

  /// Starts afresh. The lists of ids must outlive their use.
  void reset() { lists_.clear(); }
  void add(llvm::ArrayRef<int64_t> ids) { lists_.push_back(ids); }
  int64_t rowsOf(size_t list) const { return std::ssize(lists_[list]); }

  /// To merge two lists or more, call `split`, then `findDistinct` for each part, then `join`, and
  /// then `listIds` and `sum` for each part.
  void split(int64_t parts) { parts_.resize(parts); }
  void findDistinct(int64_t part);
  /// Returns false if the first list holds an id twice.
  bool join();
  /// Writes the part's share of `ids`, whose size `join` has fixed.
  void listIds(int64_t part);

  /// The distinct ids of all lists.
  llvm::ArrayRef<int64_t> ids() const;
  /// Writes the part's rows of `total`, which has a row for each of `ids`. `terms` has the rows of
  /// each list.
  void sum(int64_t part, llvm::ArrayRef<const float *> terms, int64_t width, float *total) const;

private:
  struct Part {
    /// How many of each list's ids are this part's.
    std::vector<int64_t> counts;
    /// For those ids, list after list: their positions in the list, and their inverse indices into
    /// `distinct`. A part that is whole has no positions.
    std::vector<int64_t> positions, inverse;
    std::vector<int64_t> chosen, distinct;
    DistinctIndex index;
    /// Where `distinct` starts in `ids`.
    int64_t offset = 0;
    bool hasRepeat = false;
  };

  bool isWhole() const { return parts_.size() == 1; }
  /// Gives the part's ids, list after list.
  llvm::ArrayRef<int64_t> choose(int64_t part, size_t most);

  ir::RowPartition shards_;
  std::vector<llvm::ArrayRef<int64_t>> lists_;
  std::vector<Part> parts_;
  std::vector<int64_t> joined_;
  int64_t distinctCount_ = 0;
};

} // namespace shardc::runtime::comm

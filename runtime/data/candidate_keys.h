#pragma once

#include "runtime/data/batch_reader.h"

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/STLFunctionalExtras.h>

namespace shardc::runtime {

/// The side feed with a number for each of a row's items. It is ragged where a row may name
/// several.
inline constexpr const char *kKeyFeed = "retrieval.key";

/// A feed's value for each row, or none if there is no such feed.
template <typename T>
llvm::ArrayRef<T> columnOf(const Dataset &dataset, const Batch &batch, std::string_view feed) {
  const std::optional<size_t> array = dataset.arrayOf(feed);
  return array ? llvm::ArrayRef(static_cast<const T *>(batch.inputs[*array]), batch.rows)
               : llvm::ArrayRef<T>();
}

/// The dataset must have the key feed.
void forEachKey(const Dataset &dataset, const Batch &batch,
                llvm::function_ref<void(int64_t row, uint64_t key)> visit);

/// Reads all of a dataset in the files' order.
void forEachBatch(const Dataset &dataset, const Statistics &statistics, const InputOptions &input,
                  llvm::function_ref<void(const BatchReader &, const Batch &)> visit);

/// Finds a candidate by its key.
class CandidateKeys {
public:
  /// Reads every cell that `items` has a feed for. Throws if a key is empty or comes twice.
  CandidateKeys(const Dataset &items, const InputOptions &input);

  int64_t size() const { return std::ssize(sorted_); }
  /// The candidate's number in its files.
  std::optional<int64_t> find(uint64_t key) const;
  /// Throws unless the key in that row of the reader's batch is a candidate's.
  int64_t require(uint64_t key, const Dataset &rows, const BatchReader &reader, const Batch &batch,
                  int64_t row) const;

private:
  std::vector<std::string> files_;
  std::vector<std::pair<uint64_t, int64_t>> sorted_;
};

} // namespace shardc::runtime

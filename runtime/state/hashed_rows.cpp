#include "runtime/state/hashed_rows.h"

#include "ir/core/placement.h"
#include "ir/support/error.h"

namespace shardc::runtime {

HashedRows::HashedRows(const ir::Parameter &table, int64_t rowStride, int server, int servers,
                       uint64_t seed)
    : table_(table), rowStride_(rowStride), server_(server), servers_(servers), seed_(seed),
      memory_(rowStride * sizeof(float)) {}

bool HashedRows::owns(int64_t id) const {
  return ir::serverOf(id, /*isHashed=*/true, servers_) == server_;
}

int64_t HashedRows::add(int64_t id) {
  if (!owns(id))
    throw failure("", "row {} of '{}' is not held here", static_cast<uint64_t>(id), table_.name)
        .fix("rebuild the plan with `shardc transpile`, and start every role from it");
  if (index_.size() == RowIndex::kMostRows)
    throw failure("", "one process can hold {} rows of '{}', and no more", RowIndex::kMostRows,
                  table_.name)
        .fix("use more servers");
  // The row of zeros, those made so far, and this one.
  memory_.reserve((index_.size() + 2) * rowStride_ * sizeof(float));
  return index_.add(id);
}

void HashedRows::findOrMake(llvm::ArrayRef<int64_t> ids, int64_t *indices) {
  if (!initializer_)
    initializer_.emplace(table_, seed_);
  index_.find(ids, indices);
  fresh_.clear();
  for (size_t position = 0; position < ids.size(); ++position)
    if (indices[position] == RowIndex::kAbsent) {
      indices[position] = add(ids[position]);
      fresh_.push_back(indices[position]);
      initializer_->drawRow(ids[position], firstRow() + indices[position] * rowStride_);
    }
}

} // namespace shardc::runtime

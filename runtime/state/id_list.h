#pragma once

#include "runtime/state/distinct_index.h"

#include <llvm/ADT/ArrayRef.h>

#include <vector>

namespace shardc::runtime {

/// A growing set of ids, in the order first seen.
class IdList {
public:
  IdList() { clear(); }
  IdList(const IdList &) = delete;
  IdList &operator=(const IdList &) = delete;
  ~IdList() = default;

  /// Whether it is new.
  bool insert(int64_t id) {
    const int64_t before = index_.count();
    if (before == std::ssize(ids_))
      grow();
    return index_.placeOf(id) == before;
  }

  llvm::ArrayRef<int64_t> ids() const { return llvm::ArrayRef(ids_).take_front(index_.count()); }
  void clear() { index_.reset(ids_.data(), std::ssize(ids_)); }

private:
  void grow() {
    const std::vector<int64_t> old = ids_;
    ids_.resize(2 * old.size() + 1);
    clear();
    for (const int64_t id : old)
      index_.placeOf(id);
  }

  std::vector<int64_t> ids_;
  DistinctIndex index_;
};

} // namespace shardc::runtime

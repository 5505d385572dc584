#include "runtime/params/row_journal.h"

#include <utility>

namespace shardc::runtime {

void RowJournal::list(uint64_t id, int64_t index) {
  if (index >= std::ssize(changes_->isChanged))
    changes_->isChanged.resize(index + 1 + index / 8);
  changes_->isChanged[index] = true;
  changes_->rows.emplace_back(id, index);
  stopIfTooMany();
}

void RowJournal::beforeRemoval(uint64_t id, int64_t index) {
  if (keepOldRow)
    keepOldRow(index);
  if (!changes_)
    return;
  if (changes_->contains(index))
    changes_->isChanged[index] = false;
  changes_->removed.push_back(id);
  stopIfTooMany();
}

void RowJournal::stopIfTooMany() {
  if (changes_->size() > most_)
    changes_.reset();
}

std::optional<RowChanges> RowJournal::restart(int64_t most) {
  most_ = most;
  return std::exchange(changes_, most > 0 ? std::optional(RowChanges()) : std::nullopt);
}

} // namespace shardc::runtime

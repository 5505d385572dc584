#pragma once

#include "ir/core/job.h"
#include "runtime/data/text/cell_lists.h"
#include "runtime/data/text/csv_layout.h"
#include "runtime/data/text/libsvm.h"

#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringMap.h>

#include <optional>

/// The lines of the `multislot`, `slots` and `libsvm` formats: words between spaces or tabs.
namespace shardc::runtime {

/// Takes the next word off `rest`. Empty at the line's end.
std::string_view takeWord(std::string_view &rest);

struct SlotValue {
  std::string_view slot, value;
};

/// A value may hold colons, and a slot's name may not. Empty for a word with no colon.
std::optional<SlotValue> splitSlotWord(std::string_view word, ir::SlotOrder order);

/// Sorts a line's values into the wanted columns. Its errors have no place.
class SlotCutter {
public:
  /// `spec` must outlive it. For `multislot`, its `columns` name the slots in order.
  SlotCutter(const ir::DataSpec &spec, const std::vector<WantedColumn> &wanted,
             bool checksUnreadParts = true);

  /// The line must lie in a RowBuffer.
  void cut(std::string_view line, CellLists &cells) const;

private:
  using Columns = llvm::SmallVector<size_t, 1>;

  void cutCounted(std::string_view line, CellLists &cells) const;
  void cutNamed(std::string_view line, CellLists &cells) const;
  void checkUnreadValue(std::string_view value, size_t place) const;

  const ir::DataSpec *spec_;
  bool checksUnreadParts_;
  /// The wanted columns that read each slot: by its place in `multislot`, by its name in `slots`.
  std::vector<Columns> byPlace_;
  llvm::StringMap<Columns> byName_;
  /// A line may end after this many slots, so that rows to predict need no label.
  size_t slotsNeeded_ = 0;
  std::optional<LibsvmCutter> libsvm_;
};

} // namespace shardc::runtime

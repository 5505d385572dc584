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

/// Tokenizes a line into the wanted columns. Its errors have no place.
class SlotTokenizer {
public:
  /// `spec` must outlive the tokenizer. For `multislot`, its `columns` name the slots in order.
  SlotTokenizer(const ir::DataSpec &spec, const std::vector<WantedColumn> &wanted,
                bool checksUnreadParts = true);

  /// The line must lie in a RowBuffer.
  void tokenize(std::string_view line, CellLists &cells) const;

private:
  using Columns = llvm::SmallVector<size_t, 1>;

  void tokenizeCounted(std::string_view line, CellLists &cells) const;
  void tokenizeNamed(std::string_view line, CellLists &cells) const;
  void checkUnreadValue(std::string_view value, size_t position) const;

  const ir::DataSpec *spec_;
  bool checksUnreadParts_;
  /// The wanted columns that read each slot: by its position in `multislot`, by its name in
  /// `slots`.
  std::vector<Columns> byPosition_;
  llvm::StringMap<Columns> byName_;
  /// A line may end after this many slots, so that rows to predict need no label.
  size_t slotsNeeded_ = 0;
  std::optional<LibsvmTokenizer> libsvm_;
};

} // namespace shardc::runtime

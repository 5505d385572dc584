#pragma once

#include "runtime/data/dataset.h"
#include "runtime/data/row_buffer.h"
#include "runtime/data/text/field_splitter.h"
#include "runtime/data/text/json_lines.h"
#include "runtime/data/text/slot_lines.h"

namespace shardc::runtime {

/// Writes one row's cells as the bytes of a Row.
void packCells(const CellLists &cells, std::string &bytes);

/// Takes a row of any format apart into the cells of the wanted columns.
class RowCells {
public:
  /// With `checksUnreadParts`, a row of slots is bad if a part that no input reads is malformed.
  explicit RowCells(const Dataset &dataset, bool checksUnreadParts = true);

  /// The row must lie in a RowBuffer, and must not be encoded. Errors have no place. The cells are
  /// valid until the next call.
  const CellLists &of(const Row &row, std::string_view text);

private:
  void unpack(std::string_view bytes);

  const Dataset &dataset_;
  FieldSplitter fields_;
  std::optional<SlotTokenizer> slots_;
  std::optional<JsonTokenizer> json_;
  CellLists cells_;
};

/// Throws `error`, which came from a cell, at the row's place. If the row has too few or
/// too many fields, throws that instead, as it is the likelier cause.
[[noreturn]] void refuseRow(const Dataset &dataset, const Row &row, std::string_view text,
                            const Error &error);
/// Like `refuseRow`, for a row of slots.
[[noreturn]] void refuseSlotRow(const ir::DataSpec &spec, const std::string &place,
                                const Error &error);

} // namespace shardc::runtime

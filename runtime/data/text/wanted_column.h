#pragma once

#include "ir/support/error.h"

#include <array>
#include <cstdint>
#include <string>

namespace shardc::runtime {

/// What a feed makes of a cell. It decides how a value that is not text is spelled.
enum class CellUse : uint8_t { Float, Integer, Text };

/// A column that a feed reads, or that is copied.
struct WantedColumn {
  std::string name;
  std::string input, place; ///< The entry of [data.inputs] that asks for it.
  bool numeric = false;
  bool isBinary = false; ///< Whether the column's cells must come out as 0 or 1.
  CellUse use = CellUse::Text;
  bool takesList = false;
  /// Whether the entry has a value for empty cells.
  bool hasMissing = false;
  /// Whether its cells are copied, and so keep their spaces. A null then gives no cell.
  bool isVerbatim = false;
  /// The cells of a false and a true, as the entry's `positive` spells them.
  std::array<std::string, 2> booleans{"false", "true"};

  /// The text of a note at `place`.
  std::string whoReads() const {
    return isVerbatim ? "that column is to be copied"
                      : fmt::format("input '{}' reads that column", input);
  }
};

inline Error listForOneValue(std::string_view place, const WantedColumn &column) {
  return badInput(place, "column '{}' holds a list, but input '{}' takes one value from it",
                  column.name, column.input)
      .note(column.place, "the input's columns are set here")
      .fix("give the input a max_length, or name a column of single values");
}

} // namespace shardc::runtime

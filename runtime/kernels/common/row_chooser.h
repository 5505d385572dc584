#pragma once

#include "ir/core/id_reading.h"
#include "ir/support/text.h"
#include "runtime/executor/kernel.h"

#include <string>

namespace shardc::runtime {

/// Turns an operand's ids into rows of a table.
struct RowChooser {
  std::string table;
  ir::IdReading reading;
  /// Every id of a hashed table is a row of its own, whatever its `IdRule`.
  bool takesAnyId = false;

  /// Calls `skip(position)` for each padding id, and `use(position, row)` for each other.
  template <typename Use, typename Skip>
  void forEach(const Call &call, size_t operand, int64_t height, const Use &use,
               const Skip &skip) const {
    const llvm::ArrayRef<int64_t> ids = call.operand(operand).integers();
    const int64_t wrap = reading.rule == ir::IdRule::FromEnd && !takesAnyId ? height : 0;
    const bool folds = reading.rule == ir::IdRule::Hashed && height > 0 && !takesAnyId;
    const auto rowOf = [=](int64_t id) {
      return folds ? static_cast<uint64_t>(id) % height
                   : static_cast<uint64_t>(id) + (id < 0 ? wrap : 0);
    };
    const auto walk = [&](const auto &isPadding) {
      for (int64_t position = 0; position < std::ssize(ids); ++position) {
        const uint64_t row = rowOf(ids[position]);
        if (isPadding(row))
          skip(position);
        else if (row < static_cast<uint64_t>(height) || takesAnyId) [[likely]]
          use(position, static_cast<int64_t>(row));
        else
          throw outside(call.placeOf(operand, position), ids[position], height);
      }
    };
    if (reading.padding)
      walk([padding = rowOf(*reading.padding)](uint64_t row) { return row == padding; });
    else
      walk([](uint64_t) { return false; });
  }

  Error outside(const std::string &place, int64_t id, int64_t height) const {
    return badInput(place, "id {} is outside the table '{}', which has {}", id, table,
                    counted(height, "row"))
        .fix(fmt::format("keep ids from 0 to {}, export a larger table, or set hash = true for "
                         "this input under [data.inputs]",
                         height - 1));
  }
};

} // namespace shardc::runtime

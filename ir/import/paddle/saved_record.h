#pragma once

#include "ir/core/module.h"
#include "ir/import/paddle/program.h"
#include "ir/support/bytes.h"

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace shardc::ir::paddle {

/// One saved variable. It points into the file's bytes.
struct SavedRecord {
  std::string name, file;
  VarType dtype = VarType::Float32;
  /// The whole variable's shape, even where only some rows are saved.
  std::vector<int64_t> dims;
  /// Which rows `data` holds, if the record is row-sparse.
  std::optional<std::vector<int64_t>> rows;
  std::string_view data; ///< Not aligned.
};

/// Takes `variable`'s record from the front of `rest`. Throws, naming the variable, if the record
/// is short or damaged, or if its shape or type is not the declared one.
SavedRecord takeRecord(std::string_view &rest, const Variable &variable, const std::string &file);

/// All values of a float32 or int64 record. The rows that a row-sparse one lacks are zeros.
std::vector<float> floatsOf(const SavedRecord &record);

/// Makes the record a hashed table's initial rows. A dense record's row i has the id i.
void setKeyedRows(Parameter &table, const SavedRecord &record);

} // namespace shardc::ir::paddle

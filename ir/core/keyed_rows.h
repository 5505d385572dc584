#pragma once

#include "ir/core/module.h"

#include <llvm/ADT/ArrayRef.h>

#include <optional>
#include <string>

namespace shardc::ir {

/// The rows that a hashed table starts with. Its Parameter::initial holds the ids, then the rows.
struct KeyedRows {
  llvm::ArrayRef<uint64_t> ids; ///< Ascending.
  llvm::ArrayRef<float> values;

  static KeyedRows of(const Parameter &table);
  Bytes packed() const;
};

/// Packs the values of a fixed table, so that row i has the id i.
Bytes keyedByPosition(llvm::ArrayRef<float> values, int64_t width);

/// Why a hashed table's Parameter::initial is not as KeyedRows says, or nothing if it is.
std::optional<std::string> keyedRowsProblem(const Parameter &table);

/// The names of a hashed table's two tensors in safetensors.
inline std::string idsName(const std::string &table) { return table + ".ids"; }
inline std::string rowsName(const std::string &table) { return table + ".rows"; }

} // namespace shardc::ir

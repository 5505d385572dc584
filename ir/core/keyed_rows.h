#pragma once

#include "ir/core/module.h"

#include <llvm/ADT/ArrayRef.h>

#include <optional>
#include <string>

namespace shardc::ir {

/// The rows that a hashed table starts with.
struct KeyedRows {
  llvm::ArrayRef<uint64_t> ids; ///< Ascending.
  llvm::ArrayRef<float> values;

  static KeyedRows of(const Parameter &table) {
    return {.ids = table.initialIds.as<uint64_t>(), .values = table.initial.as<float>()};
  }
};

/// Gives row i of the table's initial values the id i.
void keyByPosition(Parameter &table);

/// Why a hashed table's initial ids and values are not as KeyedRows says, or nothing if they are.
std::optional<std::string> keyedRowsProblem(const Parameter &table);

/// Whether the parameter has all its initial values, so that its initializer draws none.
bool hasAllValues(const Parameter &parameter);

/// Whether `count` values are the first rows of a table whose `rows` the module's job sets.
bool areFirstRows(const Module &module, const Parameter &table, int64_t count);

/// The names of a hashed table's two tensors in safetensors.
inline std::string idsName(const std::string &table) { return table + ".ids"; }
inline std::string rowsName(const std::string &table) { return table + ".rows"; }

} // namespace shardc::ir

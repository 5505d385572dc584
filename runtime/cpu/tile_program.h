#pragma once

#include "ir/core/op_def.h"

namespace shardc::runtime::cpu {

/// Some neighbouring ops of a program as a program of their own, with an arena for one tile.
struct TileProgram {
  TileProgram(const ir::Module &module, const ir::Program &whole, llvm::ArrayRef<ir::Op> ops,
              int64_t examples);

  /// One value, by its number here and in the whole program.
  struct Link {
    ir::ValueId own = 0, whole = 0;
  };

  ir::Program program;
  /// The values that stay in the whole program's memory: a tile has a run of each `cut` one, and
  /// all of each `shared` one.
  std::vector<Link> cut, shared;
  /// For each ragged input's symbol, a value that has it.
  std::vector<Link> lists;
};

} // namespace shardc::runtime::cpu

#pragma once

#include "ir/core/fusion.h"
#include "ir/core/op_def.h"

#include <llvm/ADT/DenseSet.h>

#include <memory>

namespace shardc::runtime::cpu {

/// The analysis of a program that all its fusions share.
struct WholeProgram {
  /// Makes the analysis once for as long as any of the program's kernels holds the result.
  static std::shared_ptr<const WholeProgram> of(const ir::Module &module,
                                                const ir::Program &program);

  const ir::Module &module;
  const ir::Program &program;
  ir::TilingRules rules;
  std::vector<int> lastUse;
};

/// Some neighbouring ops of a program as a program of their own, with an arena for one tile.
struct TileProgram {
  TileProgram(const WholeProgram &whole, llvm::ArrayRef<ir::Op> ops, int64_t examples);

  /// Whether each tile of one size has the values of these ops at the same addresses.
  bool staysInPlace(llvm::ArrayRef<ir::Op> ops) const;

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

private:
  /// The values that are cut, and their views.
  llvm::DenseSet<ir::ValueId> moving_;
};

} // namespace shardc::runtime::cpu

#pragma once

#include "ir/core/program.h"
#include "runtime/kernels/cuda/kernels/tile_arguments.h"

#include <llvm/ADT/DenseMap.h>

#include <map>

namespace shardc::runtime::cuda {

/// Where the values of a `fuse_tiles` lie while a block runs a tile. A value that no later op needs
/// stays in shared memory if there is room, and is spilled if not.
class TileLayout {
public:
  /// `mark` lies in `program`.
  TileLayout(const ir::Program &program, const ir::Op &mark);

  /// The start of the value's part for a tile, with no strides but that of the examples.
  TileOperand operandOf(ir::ValueId value);
  /// The start of a table, which the op's `parameter` names.
  TileOperand tableOf(const ir::Op &gather);

  /// What each of a launch's pointers is to.
  struct Source {
    ir::ValueId value = 0;
    /// Unless it is empty, the pointer is to this table and not to the value.
    std::string table;
  };
  const std::vector<Source> &sources() const { return sources_; }
  /// Where each sum over the batch lies among a block's sums.
  const std::map<ir::ValueId, int32_t> &sums() const { return sums_; }
  int64_t sumFloats() const { return sumFloats_; }
  int64_t spilledFloats() const { return spilledFloats_; }

private:
  const ir::Program &program_;
  llvm::DenseMap<ir::ValueId, TileOperand> places_;
  /// For a view, the value whose memory it shows.
  llvm::DenseMap<ir::ValueId, ir::ValueId> roots_;
  std::vector<Source> sources_;
  std::map<ir::ValueId, int32_t> sums_;
  int64_t sumFloats_ = 0, spilledFloats_ = 0;
};

} // namespace shardc::runtime::cuda

#pragma once

#include "ir/core/op_def.h"

/// The steps of the pass `fuse`, in their order. None changes a bit of what a program computes.
namespace shardc::passes {

/// Whether the op may change places with others like it, as long as its operands come first.
inline bool isMovable(const ir::Op &op) {
  const ir::OpDef &def = *op.def;
  return (def.isRemovable() || op.is("gradient")) && !def.isCollective && def.binds == nullptr &&
         def.transfers == nullptr;
}

/// Lets an op that broadcasts its operands anyway read the source of a `broadcast`.
void bypassBroadcasts(const ir::Module &module, ir::Program &program);

/// Gives each list of ids a lookup of its own, right before its rows are first read.
void sinkLookups(ir::Program &program);

/// Marks each large product that a bias, a ReLU or a ReLU's gradient can join.
void fuseMatmuls(ir::Program &program);

/// Gathers the ops that work example by example into runs, and marks those whose values take more
/// than `cacheBytes` at once.
void fuseTiles(const ir::Module &module, ir::Program &program, int64_t cacheBytes);

/// Whether a product has so many weights that arranging them again for each tile would not pay.
bool isLargeProduct(const ir::Program &program, const ir::Op &op);

} // namespace shardc::passes

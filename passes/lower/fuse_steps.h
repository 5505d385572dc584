#pragma once

#include "passes/lower/op_motion.h"

/// The steps of the pass `fuse`, in their order.
namespace shardc::passes {

/// Lets an op that broadcasts its operands anyway read the source of a `broadcast`.
void bypassBroadcasts(const ir::Module &module, ir::Program &program);

/// Gives each list of ids a lookup of its own, right before its rows are first read.
void sinkLookups(ir::Program &program);

/// For the CPU: marks each large matmul that a bias, a ReLU or a ReLU's gradient can join.
void fuseMatmuls(ir::Program &program);

/// For the CPU: gathers the ops that work example by example into runs, and marks the runs whose
/// values take more than `cacheBytes` at once.
void fuseTiles(const ir::Module &module, ir::Program &program, int64_t cacheBytes);

/// For a GPU: sinks each producer to the op whose kernel can compute it, and marks the two.
void fuseProducers(const ir::Module &module, ir::Program &program);

/// Whether a matmul has so many weights that packing them again for each tile would not pay.
bool isLargeMatmul(const ir::Program &program, const ir::Op &op);

} // namespace shardc::passes

#pragma once

#include "passes/lower/op_motion.h"

/// The steps of the pass `fuse`, in their order.
namespace shardc::passes {

/// Lets an op that broadcasts its operands anyway read the source of a `broadcast`.
void bypassBroadcasts(const ir::Module &module, ir::Program &program);

/// Gives each list of ids a lookup of its own, right before its rows are first read.
void sinkLookups(ir::Program &program);

/// For the CPU: marks each matmul that a bias, a ReLU or a ReLU's gradient can join.
void fuseMatmuls(ir::Program &program);

/// For the CPU: gathers the ops that work example by example into runs, and marks the runs that
/// write more than `cacheBytes`.
void fuseTiles(const ir::Module &module, ir::Program &program, int64_t cacheBytes);

/// For a GPU: gathers such runs too, with the small sums over the batch, and marks all that would
/// otherwise take several launches.
void fuseTilesOnGpu(const ir::Module &module, ir::Program &program);

/// For a GPU: sinks each producer to the op whose kernel can compute it, and marks the two.
void fuseProducers(const ir::Module &module, ir::Program &program);

} // namespace shardc::passes

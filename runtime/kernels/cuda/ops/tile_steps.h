#pragma once

#include "ir/core/op_def.h"
#include "runtime/executor/kernel_state.h"
#include "runtime/kernels/cuda/ops/tile_layout.h"

namespace shardc::runtime::cuda {

/// The steps that compute the ops of a `fuse_tiles`. `layout` learns which pointers they need.
std::vector<TileStep> stepsOfTiles(const ir::OpView &mark, const KernelState &state,
                                   TileLayout &layout);

} // namespace shardc::runtime::cuda

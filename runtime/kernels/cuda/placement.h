#pragma once

#include "ir/core/op_def.h"

#include <vector>

namespace shardc::runtime::cuda {

enum class Side : uint8_t { Host, Gpu };

/// Where each op of a trainer's program runs.
///
/// The host keeps what the GPU would do badly or would have to report back: ids and all other
/// integers, scalars such as the rate, messages to servers, and parameters that servers own. An op
/// never goes to the host for lack of a kernel.
std::vector<Side> placeOps(const ir::Module &plan, const ir::Program &program);

/// Whether the op has a CUDA kernel, or is of a kind that needs none.
bool canRunWithGpu(const ir::OpDef &def);

} // namespace shardc::runtime::cuda

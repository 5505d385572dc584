#include "runtime/kernels/common/dropout_draws.h"
#include "runtime/kernels/cuda/kernels/grid.cuh"

namespace shardc::runtime::cuda {

static __global__ void dropOut(const Dropout dropout) {
  const DropoutDraws draws{dropout.seed, dropout.nameHash, dropout.threshold, dropout.scale};
  const int64_t blocks = divideUp(dropout.width, DropoutDraws::kBlockSize);
  const int64_t count = sizeOf(dropout.count) * blocks;
  for (int64_t index = threadRank(); index < count; index += threadCount()) {
    const int64_t row = index / blocks;
    draws.apply(dropout.keys[row], index - row * blocks, dropout.width,
                dropout.in + row * dropout.width, dropout.out + row * dropout.width);
  }
}

cudaError_t launch(const Dropout &arguments, cudaStream_t stream) {
  return launchOver(dropOut, arguments,
                    arguments.count.most * divideUp(arguments.width, DropoutDraws::kBlockSize),
                    stream);
}

} // namespace shardc::runtime::cuda

#include "runtime/kernels/common/formulas/dropout_draws.h"
#include "runtime/kernels/common/random_draws.h"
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

template <typename NumberOf> static __global__ void drawFloats(const DrawFloats floats) {
  const RandomDraws draws{floats.seed, floats.nameHash};
  const int64_t blocks = divideUp(floats.width, RandomDraws::kBlockSize);
  const int64_t count = sizeOf(floats.count) * blocks;
  for (int64_t index = threadRank(); index < count; index += threadCount()) {
    const int64_t row = index / blocks;
    draws.fill(floats.keys[row], index - row * blocks, floats.width,
               floats.out + row * floats.width, NumberOf());
  }
}

cudaError_t launch(const DrawFloats &arguments, cudaStream_t stream) {
  return launchOver(
      arguments.isNormal != 0 ? drawFloats<NormalFromBits> : drawFloats<UniformFromBits>, arguments,
      arguments.count.most * divideUp(arguments.width, RandomDraws::kBlockSize), stream);
}

} // namespace shardc::runtime::cuda

#include "runtime/kernels/cuda/kernels/rowwise.cuh"

namespace shardc::runtime::cuda {

static __global__ void mapRows(const MapRows map) {
  for (int64_t index = threadRank() / kWarp; index < map.rows; index += threadCount() / kWarp)
    mapRow(map, index);
}

cudaError_t launch(const MapRows &arguments, cudaStream_t stream) {
  return launchOver(mapRows, arguments, arguments.rows * kWarp, stream);
}

} // namespace shardc::runtime::cuda

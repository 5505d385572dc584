#include "runtime/kernels/cuda/ops/gpu_kernels.h"

namespace shardc::runtime::cuda {

static GpuKernel constant(const GpuSite &site) {
  const std::string_view bytes = site.op.get<ir::Literal>("value").data.view();
  const Allocation memory = site.queue.allocate(bytes.size());
  site.queue.upload(memory.get(), bytes.data(), bytes.size());
  return [memory](const GpuCall &call) { call.placeResult(memory.get(), /*isAlsoOnHost=*/true); };
}

static GpuKernel read(const GpuSite &site) {
  Shard &shard = site.state.parameters.at(site.op.get<std::string>("parameter"));
  return [copy = site.shards.of(shard)](const GpuCall &call) {
    call.placeResult(copy->data(), /*isAlsoOnHost=*/false);
  };
}

GpuKernels stateOps() { return {{"constant", constant}, {"read", read}}; }

} // namespace shardc::runtime::cuda

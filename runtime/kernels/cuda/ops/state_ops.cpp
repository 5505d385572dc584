#include "runtime/kernels/cuda/ops/gpu_kernels.h"

namespace shardc::runtime::cuda {

static GpuKernel constant(const GpuSite &site) {
  const std::string_view bytes = site.op.get<ir::Literal>("value").data.view();
  const Allocation memory = site.queue.allocate(bytes.size());
  site.queue.upload(memory.get(), bytes.data(), bytes.size());
  return [memory](const GpuCall &call) { call.result().data = memory.get(); };
}

static GpuKernel read(const GpuSite &site) {
  return [copy = site.shards.of(denseShardOf(site.op, site.state))](const GpuCall &call) {
    call.result().data = copy->data();
  };
}

GpuKernels stateOps() { return {{"constant", constant}, {"read", read}}; }

} // namespace shardc::runtime::cuda

#include "runtime/kernels/cuda/ops/gpu_kernels.h"

#include <algorithm>

namespace shardc::runtime::cuda {

static void copyRowIds(const GpuCall &call, size_t index) {
  if (call.op().operand(index).isRowSparse())
    std::ranges::copy(call.operand(index).ids(), call.result(index).rowIds);
}

// The result is read where it is staged, so an upload costs no kernel.
static GpuKernel uploadValue(const GpuSite &) {
  return [](const GpuCall &call) {
    const Tensor &value = call.operand(0);
    call.result().data = call.queue.stageCopy<std::byte>(
        {static_cast<const std::byte *>(value.data), static_cast<size_t>(value.bytes())});
    copyRowIds(call, 0);
  };
}

static GpuKernel downloadValues(const GpuSite &) {
  return [](const GpuCall &call) {
    for (size_t index = 0; index < call.operandCount(); ++index) {
      const Tensor &value = call.operand(index);
      call.queue.startDownload(call.result(index).data, value.data, value.bytes());
      copyRowIds(call, index);
    }
    call.queue.finishDownloads();
  };
}

GpuKernels copyOps() { return {{"upload", uploadValue}, {"download", downloadValues}}; }

} // namespace shardc::runtime::cuda

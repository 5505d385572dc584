#include "runtime/kernels/cuda/support/gpu_memory.h"

#include "ir/support/error.h"
#include "ir/support/text.h"
#include "runtime/kernels/cuda/support/handles.h"

#include <algorithm>
#include <utility>

namespace shardc::runtime::cuda {

static Error outOfGpuMemory(size_t wanted) {
  size_t free = 0, total = 0;
  check(cudaMemGetInfo(&free, &total), "cudaMemGetInfo");
  const auto sized = [](size_t bytes) { return byteSize(static_cast<int64_t>(bytes)); };
  return failure("", "the GPU has too little memory: {} more is needed, and {} of its {} is free",
                 sized(wanted), sized(free), sized(total))
      .fix("spread the tables over several GPUs with `--mode sharded`, keep them in host memory "
           "with `--mode hybrid --servers 1`, use a smaller batch, "
           "or stop what else uses the GPU");
}

Allocation GpuMemory::onGpu(size_t bytes) {
  void *memory = nullptr;
  cudaError_t status = cudaSuccess;
  guarded(waitGuard_, [&] { status = cudaMalloc(&memory, std::max<size_t>(bytes, 1)); });
  if (status == cudaErrorMemoryAllocation)
    throw outOfGpuMemory(bytes);
  check(status, "cudaMalloc");
  return {static_cast<std::byte *>(memory),
          [retired = retired_](std::byte *start) { retired->onGpu.push_back(start); }};
}

Allocation GpuMemory::pinned(size_t bytes) {
  void *memory = nullptr;
  cudaError_t status = cudaSuccess;
  guarded(waitGuard_, [&] { status = cudaHostAlloc(&memory, bytes, cudaHostAllocDefault); });
  if (status == cudaErrorMemoryAllocation)
    throw failure("", "cannot pin {} of host memory", byteSize(static_cast<int64_t>(bytes)))
        .fix("use a smaller batch, or free some of this machine's memory");
  check(status, "cudaHostAlloc");
  return {static_cast<std::byte *>(memory),
          [retired = retired_](std::byte *start) { retired->pinned.push_back(start); }};
}

Allocation GpuMemory::pinnedForReuse(size_t bytes) {
  auto spare = spare_->extract(bytes);
  const Allocation memory = spare ? std::move(spare.mapped()) : pinned(bytes);
  return {memory.get(),
          [pool = spare_, memory, bytes](std::byte *) { pool->emplace(bytes, memory); }};
}

void GpuMemory::Retired::free() {
  for (void *memory : std::exchange(onGpu, {}))
    checkRelease(cudaFree(memory), "cudaFree");
  for (void *memory : std::exchange(pinned, {}))
    checkRelease(cudaFreeHost(memory), "cudaFreeHost");
}

} // namespace shardc::runtime::cuda

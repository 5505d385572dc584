#pragma once

#include "runtime/executor/kernel.h"
#include "runtime/kernels/cuda/gpu_shard.h"
#include "runtime/kernels/cuda/values.h"

/// Each *_ops.cpp of this folder turns a family of ops into commands for the queue.
namespace shardc::runtime::cuda {

/// All but `op` outlive the kernel.
struct GpuSite {
  const ir::OpView &op;
  const KernelState &state;
  Queue &queue;
  GpuShards &shards;
  /// The program's float on the GPU for a prediction that is no probability. Made on first use.
  Allocation &stray;
};

/// One run of one op on the GPU.
class GpuCall {
public:
  GpuCall(const Call &host, Values &values, Queue &queue)
      : host(host), queue(queue), values_(values) {}

  /// Has every shape, all integers, and the ids of row-sparse values.
  const Call &host;
  Queue &queue;

  size_t operandCount() const { return host.operandCount(); }
  /// Uploads it if need be.
  const Tensor &operand(size_t index) const { return values_.onGpu(operandAt(index)); }
  /// Waits for it if need be, so call it before `Queue::stage` and not within.
  const Tensor &hostOperand(size_t index) const { return values_.onHost(operandAt(index)); }
  bool isOnHost(size_t index) const { return values_.isOnHost(operandAt(index)); }
  /// Whether nothing else reads the operand, so that a fused kernel need not make it.
  bool isOnlyReaderOf(size_t index) const { return values_.hasOneReader(operandAt(index)); }
  /// The op that wrote the operand's elements; null for an input.
  const ir::Op *makerOf(size_t index) const { return values_.makerOf(operandAt(index)); }

  const Tensor &result(size_t index = 0) const {
    return values_.onGpu(host.op().op.results[index]);
  }
  /// For an op with Storage::External.
  void placeResult(void *data, bool isAlsoOnHost) const {
    values_.placeOnGpu(host.op().op.results.front(), data, isAlsoOnHost);
  }

private:
  ir::ValueId operandAt(size_t index) const { return host.op().op.operands[index]; }

  Values &values_;
};

using GpuKernel = llvm::unique_function<void(const GpuCall &)>;
using GpuKernels = std::map<std::string_view, GpuKernel (*)(const GpuSite &)>;

GpuKernels elementwiseOps();
GpuKernels lookupOps();
GpuKernels lossOps();
GpuKernels matmulOps();
GpuKernels optimizerOps();
GpuKernels segmentOps();
GpuKernels shapeOps();
GpuKernels stateOps();

const GpuKernels &allGpuKernels();

} // namespace shardc::runtime::cuda

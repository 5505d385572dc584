#pragma once

#include "runtime/executor/kernel.h"
#include "runtime/executor/precision.h"
#include "runtime/kernels/cuda/ops/row_sums.h"
#include "runtime/kernels/cuda/support/gpu_shard.h"
#include "runtime/kernels/cuda/support/scratch.h"

#include <map>
#include <memory>
#include <variant>

/// Each *_ops.cpp of this folder turns a family of ops into commands for the queue.
namespace shardc::runtime::cuda {

/// What a GPU kernel is made from. All but `op` outlive the kernel.
struct GpuSite {
  const ir::OpView &op;
  const KernelState &state;
  Queue &queue;
  GpuShards &shards;
  /// A float on the GPU that records a prediction that is no probability. Made on first use.
  Allocation &stray;
  Precision precision;
  /// For the rounded operands of one matmul at a time.
  std::array<Scratch, 2> &narrowed;
};

/// What makes a value: a command, or the sums of a gradient by row.
using Producer = std::variant<Command, PendingSums>;

/// Within a `fuse_producers`, where each producer leaves its work for the consumer, by value. A
/// view shares the entry of its operand.
using FusedCommands = std::map<ir::ValueId, std::shared_ptr<Producer>>;

/// One run of one op on the GPU. The elements of an operand are on the GPU, unless the op's
/// definition reads it on the host. Shapes and row ids are always on the host.
class GpuCall : public Call {
public:
  GpuCall(const Call &call, Queue &queue, const FusedCommands &fused)
      : Call(call), queue(queue), fused_(fused) {}

  Queue &queue;

  /// Queues the command that makes a result, or leaves it to the consumer that the op is fused
  /// with.
  void produce(const Command &command, size_t result = 0) const;
  void produce(const PendingSums &sums) const;
  /// What would have made this operand, if the plan fuses the two; else null.
  template <typename Work = Command> const Work *producerOf(size_t operand) const {
    const auto found = fused_.find(op().op.operands[operand]);
    return found == fused_.end() ? nullptr : &std::get<Work>(*found->second);
  }

private:
  const FusedCommands &fused_;
};

using GpuKernel = llvm::unique_function<void(const GpuCall &)>;
using GpuKernels = ir::OpTable<GpuKernel (*)(const GpuSite &)>;

GpuKernels copyOps();
GpuKernels elementwiseOps();
GpuKernels keyOps();
GpuKernels lookupOps();
GpuKernels lossOps();
GpuKernels matmulOps();
GpuKernels optimizerOps();
GpuKernels segmentOps();
GpuKernels shapeOps();
GpuKernels stateOps();
GpuKernels tileOps();

const GpuKernels &allGpuKernels();

} // namespace shardc::runtime::cuda

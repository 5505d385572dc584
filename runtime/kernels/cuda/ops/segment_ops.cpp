#include "ir/ops/segment.h"
#include "runtime/kernels/common/operand_checks.h"
#include "runtime/kernels/cuda/ops/fused_consumers.h"

namespace shardc::runtime::cuda {

static PoolKind poolKindOf(const ir::OpView &op) {
  using ir::Pooling;
  static const std::map<Pooling, PoolKind> kinds{
      {Pooling::Sum, PoolKind::Sum},     {Pooling::Mean, PoolKind::Mean},
      {Pooling::Sqrt, PoolKind::Sqrt},   {Pooling::Max, PoolKind::Max},
      {Pooling::First, PoolKind::First}, {Pooling::Last, PoolKind::Last}};
  return kinds.at(poolingOf(op));
}

/// Both ops take the lengths as their second operand.
static Lists listsIn(const Tensor &items, const GpuCall &call) {
  const llvm::ArrayRef<int64_t> lengths = call.operand(1).integers();
  const int64_t *starts = call.queue.stage<int64_t>(std::ssize(lengths) + 1, [&](int64_t *found) {
    findListStarts(lengths, items.rows(), found);
  });
  return {.starts = starts, .count = std::ssize(lengths), .width = items.width()};
}

static GpuKernel poolSegments(const GpuSite &site) {
  return [kind = poolKindOf(site.op),
          empty = static_cast<float>(site.op.get<double>("empty"))](const GpuCall &call) {
    const Pool pool{.kind = kind,
                    .empty = empty,
                    .lists = listsIn(call.operand(0), call),
                    .values = call.operand(0).f32(),
                    .stride = call.operand(0).width(),
                    .out = call.result().f32()};
    if (!fuseGather(call, pool))
      call.queue.add(pool);
  };
}

static GpuKernel poolSegmentsGrad(const GpuSite &site) {
  return [kind = poolKindOf(site.op)](const GpuCall &call) {
    call.queue.add(Unpool{.kind = kind,
                          .lists = listsIn(call.result(), call),
                          .gradient = call.operand(0).f32(),
                          .values = kind == PoolKind::Max ? call.operand(2).f32() : nullptr,
                          .out = call.result().f32()});
  };
}

GpuKernels segmentOps() {
  return {{"pool_segments", poolSegments}, {"pool_segments_grad", poolSegmentsGrad}};
}

} // namespace shardc::runtime::cuda

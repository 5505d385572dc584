#include "runtime/kernels/common/axis_runs.h"
#include "runtime/kernels/cuda/ops/fused_consumers.h"
#include "runtime/kernels/cuda/ops/maps.h"

namespace shardc::runtime::cuda {

static void copyWindow(const GpuCall &call, const Sizes &shape, const Window &to,
                       const Window &from) {
  call.queue.add(mapOver(formula::elementwiseIndex<formula::Copy>(), shape, to, from));
}

static GpuKernel transpose(const GpuSite &site) {
  return [order = site.op.get<ir::Ints>("order")](const GpuCall &call) {
    copyWindow(call, call.result().shape, {call.result()},
               Window{call.operand(0)}.transposed(order));
  };
}

static GpuKernel concat(const GpuSite &site) {
  return [axis = site.op.get<int64_t>("axis")](const GpuCall &call) {
    const Window whole{call.result()};
    int64_t start = 0;
    for (size_t index = 0; index < call.operandCount(); ++index) {
      const Tensor &part = call.operand(index);
      copyWindow(call, part.shape, whole.along(axis, start, 1), {part});
      start += part.shape[axis];
    }
  };
}

static GpuKernel slice(const GpuSite &site) {
  return [window = windowOfSlice(site.op)](const GpuCall &call) {
    copyWindow(call, call.result().shape, {call.result()}, window(call.operand(0)));
  };
}

static GpuKernel sliceGrad(const GpuSite &site) {
  return [window = windowOfSlice(site.op)](const GpuCall &call) {
    call.queue.add(zeroing(call.result()));
    copyWindow(call, call.operand(0).shape, window(call.result()), {call.operand(0)});
  };
}

namespace {

/// Sums over each run of neighbouring axes in turn, from the last.
class SumOverAxes {
public:
  explicit SumOverAxes(const GpuSite &site) : runs_(axisRunsOf<Run>(site.op)) {}

  void operator()(const GpuCall &call) {
    Sizes shape = call.operand(0).shape;
    const float *from = call.operand(0).f32();
    for (Run &run : runs_) {
      const llvm::ArrayRef<int64_t> sizes = shape;
      SumMiddle sum{.in = from,
                    .outer = productOf(sizes.take_front(run.begin)),
                    .count = productOf(sizes.slice(run.begin, run.end - run.begin)),
                    .inner = productOf(sizes.drop_front(run.end)),
                    .parts = 1};
      sum.out = &run == &runs_.back() ? call.result().f32()
                                      : run.result.get(call.queue.memory(), sum.outer * sum.inner);
      if (!fuseAsPooling(call, sum))
        addInParts(call.queue, sum, run.parts);
      shape.erase(shape.begin() + run.begin, shape.begin() + run.end);
      from = sum.out;
    }
  }

private:
  /// A longer sum is worth splitting over several blocks.
  static constexpr int64_t kTermsOfAPart = 512;

  struct Run {
    int64_t begin = 0, end = 0;
    Scratch parts, result;
  };

  static bool fuseAsPooling(const GpuCall &call, const SumMiddle &sum) {
    return fuseGather(call, {.kind = PoolKind::Sum,
                             .lists = {.length = sum.count, .count = sum.outer, .width = sum.inner},
                             .values = sum.in,
                             .out = sum.out});
  }

  static void addInParts(Queue &queue, SumMiddle sum, Scratch &scratch) {
    constexpr int64_t kSumsThatFillAGpu = 1 << 16, kMostParts = 256;
    if (sum.count > 2 * kTermsOfAPart && sum.outer * sum.inner < kSumsThatFillAGpu) {
      SumMiddle first = sum;
      first.parts = std::min(sum.count / kTermsOfAPart, kMostParts);
      first.out = scratch.get(queue.memory(), sum.outer * first.parts * sum.inner);
      queue.add(first);
      sum.in = first.out;
      sum.count = first.parts;
    }
    queue.add(sum);
  }

  std::vector<Run> runs_;
};

} // namespace

GpuKernels shapeOps() {
  return {{"transpose", transpose},
          {"concat", concat},
          {"slice", slice},
          {"slice_grad", sliceGrad},
          {"reduce_sum", [](const GpuSite &site) -> GpuKernel { return SumOverAxes(site); }}};
}

} // namespace shardc::runtime::cuda

#include "ir/ops/random.h"
#include "runtime/kernels/common/draws_setup.h"
#include "runtime/kernels/cuda/ops/fused_consumers.h"
#include "runtime/kernels/cuda/ops/maps.h"

namespace shardc::runtime::cuda {

template <typename Formula> static GpuKernel mapping(const GpuSite &site) {
  const formula::AttributeValues attributes =
      formula::attributesOf<Formula>([&](const char *name) { return site.op.get<double>(name); });
  return [attributes](const GpuCall &call) {
    Map map = mapOfOperands(formula::elementwiseIndex<Formula>(), call);
    map.attributes = attributes;
    call.queue.add(map);
  };
}

static GpuKernel addition(const GpuSite &) {
  return [](const GpuCall &call) {
    if (!fuseBias(call))
      call.queue.add(mapOfOperands(formula::elementwiseIndex<formula::Add>(), call));
  };
}

template <RowFunction Kind> static GpuKernel alongLastAxis(const GpuSite &site) {
  const bool isNorm = Kind == RowFunction::LayerNorm || Kind == RowFunction::LayerNormGrad;
  return [epsilon = isNorm ? site.op.get<double>("epsilon") : 0,
          last = site.op.operandCount() - 1](const GpuCall &call) {
    const llvm::ArrayRef<int64_t> shape = call.operand(0).shape;
    call.queue.add(MapRows{.function = Kind,
                           .in = call.operand(last).f32(),
                           .gradient = call.operand(0).f32(),
                           .out = call.result().f32(),
                           .rows = productOf(shape.drop_back()),
                           .width = shape.back(),
                           .epsilon = epsilon});
  };
}

static GpuKernel scaleGradient(const GpuSite &site) {
  return [isRowSparse = site.op.result().isRowSparse()](const GpuCall &call) {
    if (isRowSparse)
      std::ranges::copy(call.operand(0).ids(), call.result().rowIds);
    call.queue.add(mapOfOperands(formula::elementwiseIndex<formula::Mul>(), call));
  };
}

static GpuKernel dropout(const GpuSite &site) {
  return [draws = dropoutDrawsOf(site.op)](const GpuCall &call) {
    const Tensor &x = call.operand(0), &out = call.result();
    const int64_t keys = call.operand(1).elements();
    if (draws.threshold == 0 || keys == 0) {
      if (out.data != x.data)
        call.queue.copy(out.data, x.data, x.bytes());
      return;
    }
    call.queue.add(Dropout{.seed = draws.seed,
                           .nameHash = draws.nameHash,
                           .threshold = draws.threshold,
                           .scale = draws.scale,
                           .keys = call.operand(1).i64(),
                           .count = call.queue.stageCount(keys),
                           .width = x.elements() / keys,
                           .in = x.f32(),
                           .out = out.f32()});
  };
}

// Integers are drawn on the host, where all integers are computed.
static GpuKernel randomFloats(const GpuSite &site) {
  return [draws = randomDrawsOf(site.op),
          isNormal = ir::distributionOf(site.op) == ir::Distribution::Normal](const GpuCall &call) {
    if (const int64_t keys = call.operand(0).elements(); keys > 0)
      call.queue.add(DrawFloats{.seed = draws.seed,
                                .nameHash = draws.nameHash,
                                .isNormal = isNormal ? 1 : 0,
                                .keys = call.operand(0).i64(),
                                .count = call.queue.stageCount(keys),
                                .width = call.result().shape.back(),
                                .out = call.result().f32()});
  };
}

GpuKernels elementwiseOps() {
  GpuKernels kernels{{"row_max", alongLastAxis<RowFunction::Max>},
                     {"softmax", alongLastAxis<RowFunction::Softmax>},
                     {"softmax_grad", alongLastAxis<RowFunction::SoftmaxGrad>},
                     {"log_softmax", alongLastAxis<RowFunction::LogSoftmax>},
                     {"log_softmax_grad", alongLastAxis<RowFunction::LogSoftmaxGrad>},
                     {"layer_norm", alongLastAxis<RowFunction::LayerNorm>},
                     {"layer_norm_grad", alongLastAxis<RowFunction::LayerNormGrad>},
                     {"scale_gradient", scaleGradient},
                     {"dropout", dropout},
                     {"random", randomFloats}};
  forEach(formula::ElementwiseFormulas(), [&]<typename Formula>(Formula) {
    if constexpr (!Formula::kIsLoss)
      kernels[Formula::kOp] = mapping<Formula>;
  });
  kernels["add"] = addition;
  return kernels;
}

} // namespace shardc::runtime::cuda

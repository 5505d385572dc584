#include "ir/ops/random.h"
#include "runtime/kernels/common/draws_setup.h"
#include "runtime/kernels/cuda/ops/fused_consumers.h"
#include "runtime/kernels/cuda/ops/maps.h"

namespace shardc::runtime::cuda {

static GpuKernel mapping(const GpuSite &site) {
  return [chosen = formulaOf(site.op).value()](const GpuCall &call) {
    Map map = mapOfOperands(chosen.index, call);
    map.attributes = chosen.attributes;
    call.queue.add(map);
  };
}

static GpuKernel addition(const GpuSite &) {
  return [](const GpuCall &call) {
    if (!fuseBias(call))
      call.queue.add(mapOfOperands(formula::elementwiseIndex<formula::Add>(), call));
  };
}

static GpuKernel alongLastAxis(const GpuSite &site) {
  return [function = rowFunctions().at(site.op.op.name()), epsilon = epsilonOf(site.op),
          last = site.op.operandCount() - 1](const GpuCall &call) {
    const llvm::ArrayRef<int64_t> shape = call.operand(0).shape;
    call.queue.add(MapRows{.function = function,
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
  GpuKernels kernels{
      {"scale_gradient", scaleGradient}, {"dropout", dropout}, {"random", randomFloats}};
  forEach(formula::ElementwiseFormulas(), [&]<typename Formula>(Formula) {
    if constexpr (!Formula::kIsLoss)
      kernels[Formula::kOp] = mapping;
  });
  for (const auto &[name, function] : rowFunctions())
    if (opDef(name).isRowwise)
      kernels[name] = alongLastAxis;
  kernels["add"] = addition;
  return kernels;
}

} // namespace shardc::runtime::cuda

// The host checks the labels, so that its errors can name their lines, and then stages them.
#include "runtime/kernels/common/operand_checks.h"
#include "runtime/kernels/cuda/ops/maps.h"

namespace shardc::runtime::cuda {

template <typename Formula> static GpuKernel binaryLoss(const GpuSite &site) {
  constexpr bool kChecksProbabilities = std::is_same_v<Formula, formula::Bce>;
  if (kChecksProbabilities && !site.stray)
    site.stray = site.queue.allocate(sizeof(float));
  return [stray = reinterpret_cast<float *>(site.stray.get())](const GpuCall &call) {
    checkBinaryLabels(call);
    Map map = mapOfOperands(formula::elementwiseIndex<Formula>(), call);
    const Tensor &labels = call.operand(1);
    map.inputs[1].data =
        call.queue.stageCopy<float>({labels.f32(), static_cast<size_t>(labels.elements())});
    map.stray = kChecksProbabilities ? stray : nullptr;
    call.queue.add(map);
  };
}

static GpuKernel classLoss(const GpuSite &site) {
  return [function = rowFunctions().at(site.op.op.name())](const GpuCall &call) {
    const int64_t rows = call.operand(1).elements();
    checkClassLabels(call);
    call.queue.add(MapRows{.function = function,
                           .in = call.operand(0).f32(),
                           .labels = call.queue.stageCopy(call.operand(1).integers()),
                           .out = call.result().f32(),
                           .rows = rows,
                           .width = call.operand(0).shape.back()});
  };
}

GpuKernels lossOps() {
  return {{"bce_with_logits", binaryLoss<formula::BceWithLogits>},
          {"bce", binaryLoss<formula::Bce>},
          {"bce_grad", binaryLoss<formula::BceGrad>},
          {"softmax_cross_entropy", classLoss},
          {"softmax_cross_entropy_grad", classLoss}};
}

} // namespace shardc::runtime::cuda

#include "runtime/kernels/common/dropout_setup.h"
#include "runtime/kernels/cuda/ops/fusion.h"
#include "runtime/kernels/cuda/ops/maps.h"

namespace shardc::runtime::cuda {

template <Function Kind> static GpuKernel mapping(const GpuSite &) {
  return [](const GpuCall &call) { call.queue.add(mapOfOperands(Kind, call)); };
}

static GpuKernel addition(const GpuSite &) {
  return [](const GpuCall &call) {
    if (!fuseBias(call))
      call.queue.add(mapOfOperands(Function::Add, call));
  };
}

static GpuKernel clip(const GpuSite &site) {
  return
      [low = site.op.get<double>("low"), high = site.op.get<double>("high")](const GpuCall &call) {
        Map map = mapOfOperands(Function::Clip, call);
        map.low = static_cast<float>(low);
        map.high = static_cast<float>(high);
        call.queue.add(map);
      };
}

template <RowFunction Kind> static GpuKernel alongLastAxis(const GpuSite &) {
  return [](const GpuCall &call) {
    const llvm::ArrayRef<int64_t> shape = call.operand(0).shape;
    call.queue.add(MapRows{.function = Kind,
                           .in = call.operand(0).f32(),
                           .out = call.result().f32(),
                           .rows = productOf(shape.drop_back()),
                           .width = shape.back()});
  };
}

static GpuKernel scaleGradient(const GpuSite &site) {
  return [isRowSparse = site.op.result().isRowSparse()](const GpuCall &call) {
    if (isRowSparse)
      std::ranges::copy(call.host.operand(0).ids(), call.host.result().rowIds);
    call.queue.add(mapOfOperands(Function::Mul, call));
  };
}

static GpuKernel dropout(const GpuSite &site) {
  return [draws = dropoutDrawsOf(site.op)](const GpuCall &call) {
    const Tensor &x = call.operand(0), &out = call.result();
    const int64_t keys = call.host.operand(1).elements();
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

GpuKernels elementwiseOps() {
  return {{"add", addition},
          {"sub", mapping<Function::Sub>},
          {"mul", mapping<Function::Mul>},
          {"div", mapping<Function::Div>},
          {"min", mapping<Function::Min>},
          {"max", mapping<Function::Max>},
          {"less", mapping<Function::Less>},
          {"equal", mapping<Function::Equal>},
          {"pow", mapping<Function::Pow>},
          {"fmod", mapping<Function::Fmod>},
          {"keep", mapping<Function::ReluGrad>},
          {"choose", mapping<Function::Select>},
          {"broadcast", mapping<Function::Copy>},
          {"relu_grad", mapping<Function::ReluGrad>},
          {"sigmoid_grad", mapping<Function::SigmoidGrad>},
          {"tanh_grad", mapping<Function::TanhGrad>},
          {"neg", mapping<Function::Neg>},
          {"exp", mapping<Function::Exp>},
          {"log", mapping<Function::Log>},
          {"sqrt", mapping<Function::Sqrt>},
          {"relu", mapping<Function::Relu>},
          {"sigmoid", mapping<Function::Sigmoid>},
          {"tanh", mapping<Function::Tanh>},
          {"abs", mapping<Function::Abs>},
          {"floor", mapping<Function::Floor>},
          {"sin", mapping<Function::Sin>},
          {"cos", mapping<Function::Cos>},
          {"erf", mapping<Function::Erf>},
          {"clip", clip},
          {"row_max", alongLastAxis<RowFunction::Max>},
          {"softmax", alongLastAxis<RowFunction::Softmax>},
          {"scale_gradient", scaleGradient},
          {"dropout", dropout}};
}

} // namespace shardc::runtime::cuda

#include "runtime/kernels/cuda/ops/maps.h"

namespace shardc::runtime::cuda {

static int64_t productBeforeLast(const Tensor &tensor, size_t axes) {
  return productOf(llvm::ArrayRef(tensor.shape).drop_back(axes));
}

namespace {

class Multiplier {
public:
  explicit Multiplier(const GpuSite &site) : precision_(site.precision), narrowed_(site.narrowed) {}

  void multiplyOperands(const GpuCall &call, const MatmulShape &shape) const {
    if (shape.depth == 0 || call.result().elements() == 0) {
      call.produce(zeroing(call.result()));
      return;
    }
    Matmul matmul{.shape = shape,
                  .a = call.operand(0).f32(),
                  .b = call.operand(1).f32(),
                  .out = call.result().f32()};
    // Tensor cores do nothing for a result of one column, which the CPU keeps in f32 too.
    if (precision_ == Precision::Bf16 && shape.columns > 1)
      narrow(call, matmul);
    call.produce(matmul);
  }

private:
  void narrow(const GpuCall &call, Matmul &matmul) const {
    MatmulShape &shape = matmul.shape;
    shape.isBf16 = 1;
    const auto narrowed = [&](size_t operand, MatmulShape::Stored matrix) {
      const int64_t rows = shape.batches * matrix.rows;
      return NarrowedMatrix{
          .in = call.operand(operand).f32(),
          .out = narrowed_[operand].get<uint16_t>(call.queue.memory(), rows * matrix.stride),
          .rows = rows,
          .columns = matrix.columns,
          .stride = matrix.stride};
    };
    const Narrow both{{narrowed(0, shape.a()), narrowed(1, shape.b())}};
    call.queue.add(both);
    matmul.a = both.matrices[0].out;
    matmul.b = both.matrices[1].out;
  }

  Precision precision_;
  std::array<Scratch, 2> &narrowed_;
};

} // namespace

static GpuKernel matmul(const GpuSite &site) {
  return [multiplier = Multiplier(site), flipA = site.op.get<int64_t>("transpose_a") != 0,
          flipB = site.op.get<int64_t>("transpose_b") != 0](const GpuCall &call) {
    const Tensor &out = call.result();
    const bool sharesB = call.operand(1).shape.size() == 2;
    multiplier.multiplyOperands(call,
                                {.batches = sharesB ? 1 : productBeforeLast(out, 2),
                                 .rows = sharesB ? productBeforeLast(out, 1) : out.shape.end()[-2],
                                 .columns = out.shape.back(),
                                 .depth = call.operand(0).shape.end()[flipA ? -2 : -1],
                                 .flipA = flipA ? 1 : 0,
                                 .flipB = flipB ? 1 : 0});
  };
}

static GpuKernel outerSum(const GpuSite &site) {
  return [multiplier = Multiplier(site)](const GpuCall &call) {
    multiplier.multiplyOperands(call, {.rows = call.operand(0).shape.back(),
                                       .columns = call.operand(1).shape.back(),
                                       .depth = productBeforeLast(call.operand(0), 1),
                                       .flipA = 1});
  };
}

GpuKernels matmulOps() { return {{"matmul", matmul}, {"outer_sum", outerSum}}; }

} // namespace shardc::runtime::cuda

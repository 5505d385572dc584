#include "runtime/kernels/cpu/cpu_kernels.h"
#include "runtime/kernels/cpu/integer_math.h"
#include "runtime/kernels/cpu/strided_walk.h"
#include "runtime/kernels/cpu/tape.h"
#include "runtime/simd/elementwise.h"

#include <llvm/Support/MathExtras.h>

#include <algorithm>
#include <cmath>
#include <span>

namespace shardc::runtime::cpu {

template <typename Formula> static Kernel unary(const Site &site) {
  const formula::AttributeValues attributes =
      formula::attributesOf<Formula>([&](const char *name) { return site.op.get<double>(name); });
  return [&pool = site.pool, tape = site.tape, attributes](const Call &call) {
    const float *x = call.operand(0).f32();
    float *out = call.result().f32();
    pool.split(call.result().elements(), 2, [&](int64_t begin, int64_t end) {
      Tape::run(tape, [=] { simd::map<Formula>(x + begin, out + begin, end - begin, attributes); });
    });
  };
}

using CombineBlock = void (*)(Tape *tape, const Tensor &a, const Tensor &b, const Tensor &out,
                              const Block &block);

template <typename Formula>
static void combineFloats(Tape *tape, const Tensor &a, const Tensor &b, const Tensor &out,
                          const Block &block) {
  const auto plane = [&](const Tensor &tensor, size_t index) {
    const auto [planeStride, rowStride, columnStride] = block.strides[index];
    return simd::Plane{.data = tensor.f32() + block.offset[index],
                       .rowStride = rowStride,
                       .columnStride = columnStride,
                       .planeStride = planeStride};
  };
  Tape::run(tape, [left = plane(a, 1), right = plane(b, 2), to = out.f32() + block.offset[0],
                   sizes = block.sizes] {
    simd::combine<Formula>(left, right, to, sizes[1], sizes[2], sizes[0]);
  });
}

template <typename Formula>
static void combineIntegers(Tape *, const Tensor &a, const Tensor &b, const Tensor &out,
                            const Block &block) {
  block.forEachElement([&](int64_t to, int64_t left, int64_t right) {
    out.i64()[to] =
        Formula::apply(IntegerMath(), Integer{a.i64()[left]}, Integer{b.i64()[right]}).value;
  });
}

/// A `broadcast` has one operand, which stands for both.
static Kernel broadcasting(const Site &site, CombineBlock combine) {
  return [&pool = site.pool, tape = site.tape, combine,
          walk = StridedWalk()](const Call &call) mutable {
    const Tensor &a = call.operand(0), &b = call.operand(call.operandCount() - 1);
    const Tensor &out = call.result();
    const size_t rank = out.shape.size();
    if (!walk.isFor(out.shape))
      walk.plan(out.shape, {contiguousStrides(out.shape), broadcastStrides(a.shape, rank),
                            broadcastStrides(b.shape, rank)});
    walk.run(pool, [&](const Block &block) { combine(tape, a, b, out, block); });
  };
}

template <typename Formula> static Kernel binary(const Site &site) {
  if constexpr (Formula::kTakesIntegers)
    if (site.op.result().dtype == ir::DType::I64)
      return broadcasting(site, combineIntegers<Formula>);
  return broadcasting(site, combineFloats<Formula>);
}

static Kernel scaleGradient(const Site &site) {
  return [isRowSparse = site.op.result().isRowSparse()](const Call &call) {
    const Tensor &gradient = call.operand(0), &scaled = call.result();
    if (isRowSparse)
      std::ranges::copy(gradient.ids(), scaled.rowIds);
    simd::combine<formula::Mul>({.data = gradient.f32()},
                                {.data = call.operand(1).f32(), .columnStride = 0}, scaled.f32(), 1,
                                scaled.elements());
  };
}

static Kernel toFloat(const Site &) {
  return [](const Call &call) {
    std::ranges::transform(std::span(call.operand(0).i64(), call.result().elements()),
                           call.result().f32(), [](int64_t x) { return static_cast<float>(x); });
  };
}

static Kernel toInt(const Site &) {
  return [](const Call &call) {
    for (int64_t index = 0, count = call.result().elements(); index < count; ++index) {
      const float x = call.operand(0).f32()[index];
      if (std::isnan(x) || std::abs(x) >= 0x1p63F)
        throw badInput(call.placeOf(0, index), "the model casts {} to an integer", x)
            .fix("keep the values that it casts within 64 bits");
      call.result().i64()[index] = static_cast<int64_t>(x);
    }
  };
}

static Kernel wrapIntegers(const Site &site) {
  return [bits = static_cast<unsigned>(site.op.get<int64_t>("bits")),
          isSigned = site.op.get<int64_t>("signed") != 0](const Call &call) {
    std::ranges::transform(std::span(call.operand(0).i64(), call.result().elements()),
                           call.result().i64(), [&](int64_t x) {
                             return isSigned ? llvm::SignExtend64(static_cast<uint64_t>(x), bits)
                                             : x & ((int64_t{1} << bits) - 1);
                           });
  };
}

Kernels elementwiseKernels() {
  Kernels kernels{{"scale_gradient", scaleGradient},
                  {"to_float", toFloat},
                  {"to_int", toInt},
                  {"wrap", wrapIntegers}};
  forEach(formula::ElementwiseFormulas(), [&]<typename Formula>(Formula) {
    if constexpr (Formula::kOperands == 1)
      kernels[Formula::kOp] = unary<Formula>;
    else if constexpr (Formula::kOperands == 2 && !Formula::kIsLoss)
      kernels[Formula::kOp] = binary<Formula>;
  });
  return kernels;
}

} // namespace shardc::runtime::cpu

#include "runtime/kernels/cpu/cpu_kernels.h"
#include "runtime/kernels/cpu/integer_math.h"
#include "runtime/kernels/cpu/strided_walk.h"
#include "runtime/simd/elementwise.h"

#include <llvm/Support/MathExtras.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

namespace shardc::runtime::cpu {

template <typename Formula> static Kernel unary(const Site &site) {
  const formula::AttributeValues attributes =
      formula::attributesOf<Formula>([&](const char *name) { return site.op.get<double>(name); });
  return [&pool = site.pool, attributes](const Call &call) {
    pool.split(call.result().elements(), 1, [&](int64_t begin, int64_t end) {
      simd::map<Formula>(call.operand(0).f32() + begin, call.result().f32() + begin, end - begin,
                         attributes);
    });
  };
}

using CombineTile = void (*)(const Tensor &a, const Tensor &b, const Tensor &out, const Tile &tile);

template <typename Formula>
static void combineFloats(const Tensor &a, const Tensor &b, const Tensor &out, const Tile &tile) {
  const auto plane = [&](const Tensor &tensor, size_t index) {
    return simd::Plane{.data = tensor.f32() + tile.offset[index],
                       .rowStride = tile.rowStride[index],
                       .columnStride = tile.columnStride[index]};
  };
  simd::combine<Formula>(plane(a, 1), plane(b, 2), out.f32() + tile.offset[0], tile.rows,
                         tile.columns);
}

template <typename Formula>
static void combineIntegers(const Tensor &a, const Tensor &b, const Tensor &out, const Tile &tile) {
  for (int64_t row = 0; row < tile.rows; ++row)
    for (int64_t column = 0; column < tile.columns; ++column) {
      const auto at = [&](size_t index) {
        return tile.offset[index] + row * tile.rowStride[index] + column * tile.columnStride[index];
      };
      out.i64()[at(0)] =
          Formula::apply(IntegerMath(), Integer{a.i64()[at(1)]}, Integer{b.i64()[at(2)]}).value;
    }
}

/// A `broadcast` has one operand, which stands for both.
static Kernel broadcasting(ThreadPool &pool, CombineTile combine) {
  return [&pool, combine](const Call &call) {
    const Tensor &a = call.operand(0), &b = call.operand(call.operandCount() - 1);
    const Tensor &out = call.result();
    const size_t rank = out.shape.size();
    walk(pool, out.shape,
         {contiguousStrides(out.shape), broadcastStrides(a.shape, rank),
          broadcastStrides(b.shape, rank)},
         [&](const Tile &tile) { combine(a, b, out, tile); });
  };
}

template <typename Formula> static Kernel binary(const Site &site) {
  if constexpr (Formula::kTakesIntegers)
    if (site.op.result().dtype == ir::DType::I64)
      return broadcasting(site.pool, combineIntegers<Formula>);
  return broadcasting(site.pool, combineFloats<Formula>);
}

static void softmaxRows(const float *x, float *out, int64_t rows, int64_t width) {
  for (int64_t start = 0; start < rows * width; start += width) {
    const float peak = *std::max_element(x + start, x + start + width);
    simd::combine<formula::Sub>({.data = x + start}, {.data = &peak, .columnStride = 0},
                                out + start, 1, width);
  }
  simd::map<formula::Exp>(out, out, rows * width);
  for (int64_t start = 0; start < rows * width; start += width) {
    float sum = 0;
    simd::sumMiddle(out + start, &sum, 1, width, 1);
    simd::combine<formula::Div>({.data = out + start}, {.data = &sum, .columnStride = 0},
                                out + start, 1, width);
  }
}

static Kernel softmax(const Site &site) {
  return [&pool = site.pool](const Call &call) {
    const int64_t width = std::max<int64_t>(call.result().shape.back(), 1);
    pool.split(call.result().elements() / width, width, [&](int64_t begin, int64_t end) {
      softmaxRows(call.operand(0).f32() + begin * width, call.result().f32() + begin * width,
                  end - begin, width);
    });
  };
}

static Kernel rowMax(const Site &) {
  return [](const Call &call) {
    const int64_t width = call.operand(0).shape.back();
    for (int64_t row = 0, rows = call.result().elements(); row < rows; ++row) {
      const float *x = call.operand(0).f32() + row * width;
      // A NaN wins, so that it reaches the loss and is reported.
      call.result().f32()[row] = std::accumulate(
          x, x + width, -INFINITY, [](float a, float b) { return a < b || std::isnan(b) ? b : a; });
    }
  };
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
  Kernels kernels{{"row_max", rowMax},   {"softmax", softmax}, {"scale_gradient", scaleGradient},
                  {"to_float", toFloat}, {"to_int", toInt},    {"wrap", wrapIntegers}};
  forEach(formula::ElementwiseFormulas(), [&]<typename Formula>(Formula) {
    if constexpr (Formula::kOperands == 1)
      kernels[Formula::kOp] = unary<Formula>;
    else if constexpr (Formula::kOperands == 2 && !Formula::kIsLoss)
      kernels[Formula::kOp] = binary<Formula>;
  });
  return kernels;
}

} // namespace shardc::runtime::cpu

#include "runtime/kernels/common/strided_walk.h"
#include "runtime/kernels/cpu/cpu_kernels.h"
#include "runtime/simd/elementwise.h"

#include <llvm/Support/MathExtras.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

namespace shardc::runtime::cpu {

using simd::Binary;
using simd::Unary;

template <Unary Function> static Kernel unary(const Site &site) {
  return [&pool = site.pool](const Call &call) {
    pool.split(call.result().elements(), 1, [&](int64_t begin, int64_t end) {
      simd::map(Function, call.operand(0).f32() + begin, call.result().f32() + begin, end - begin);
    });
  };
}

static void combineFloats(Binary function, const Tensor &a, const Tensor &b, const Tensor &out,
                          const Tile &tile) {
  const auto plane = [&](const Tensor &tensor, size_t index) {
    return simd::Plane{.data = tensor.f32() + tile.offset[index],
                       .rowStride = tile.rowStride[index],
                       .columnStride = tile.columnStride[index]};
  };
  simd::combine(function, plane(a, 1), plane(b, 2), out.f32() + tile.offset[0], tile.rows,
                tile.columns);
}

static int64_t quotientOf(int64_t a, int64_t b) {
  if (b == 0)
    throw badInput("", "the model divides the integer {} by 0", a)
        .fix("keep its integer divisors from 0, with clamp(min=1) for a count");
  // The least int64_t divided by -1 would trap.
  return b == -1 ? static_cast<int64_t>(-static_cast<uint64_t>(a)) : a / b;
}

static int64_t combineIds(Binary function, int64_t a, int64_t b) {
  // Unsigned, so that arithmetic on hashed ids wraps around.
  const auto left = static_cast<uint64_t>(a), right = static_cast<uint64_t>(b);
  switch (function) {
  case Binary::Add:
    return static_cast<int64_t>(left + right);
  case Binary::Sub:
    return static_cast<int64_t>(left - right);
  case Binary::Mul:
    return static_cast<int64_t>(left * right);
  case Binary::Div:
    return quotientOf(a, b);
  case Binary::Min:
    return std::min(a, b);
  case Binary::Max:
    return std::max(a, b);
  case Binary::Less:
    return int64_t{a < b};
  case Binary::Equal:
    return int64_t{a == b};
  default:
    return a;
  }
}

/// Calls `visit` with each element's offsets in the tile's three tensors.
template <typename Visit> static void forEachElement(const Tile &tile, const Visit &visit) {
  for (int64_t row = 0; row < tile.rows; ++row)
    for (int64_t column = 0; column < tile.columns; ++column) {
      const auto at = [&](size_t index) {
        return tile.offset[index] + row * tile.rowStride[index] + column * tile.columnStride[index];
      };
      visit(at(0), at(1), at(2));
    }
}

static void combineIntegers(Binary function, const Tensor &a, const Tensor &b, const Tensor &out,
                            const Tile &tile) {
  forEachElement(tile, [&](int64_t inOut, int64_t inA, int64_t inB) {
    out.i64()[inOut] = combineIds(function, a.i64()[inA], b.i64()[inB]);
  });
}

static std::array<Sizes, 3> stridesOf(const Tensor &out, const Tensor &a, const Tensor &b) {
  const size_t rank = out.shape.size();
  return {contiguousStrides(out.shape), broadcastStrides(a.shape, rank),
          broadcastStrides(b.shape, rank)};
}

template <Binary Function> static Kernel binary(const Site &site) {
  return [&pool = site.pool](const Call &call) {
    const Tensor &a = call.operand(0), &b = call.operand(call.operandCount() - 1);
    const Tensor &out = call.result();
    const auto combine = out.dtype == ir::DType::F32 ? combineFloats : combineIntegers;
    walk(pool, out.shape, stridesOf(out, a, b),
         [&](const Tile &tile) { combine(Function, a, b, out, tile); });
  };
}

template <float (*Function)(float, float)> static Kernel pairByPair(const Site &site) {
  return [&pool = site.pool](const Call &call) {
    const Tensor &a = call.operand(0), &b = call.operand(1), &out = call.result();
    walk(pool, out.shape, stridesOf(out, a, b), [&](const Tile &tile) {
      forEachElement(tile, [&](int64_t inOut, int64_t inA, int64_t inB) {
        out.f32()[inOut] = Function(a.f32()[inA], b.f32()[inB]);
      });
    });
  };
}

/// For functions whose vector forms lose their accuracy on large arguments.
template <float (*Function)(float)> static Kernel oneByOne(const Site &site) {
  return [&pool = site.pool](const Call &call) {
    pool.split(call.result().elements(), 1, [&](int64_t begin, int64_t end) {
      const float *x = call.operand(0).f32();
      std::transform(x + begin, x + end, call.result().f32() + begin, Function);
    });
  };
}

static Kernel clip(const Site &site) {
  return [&pool = site.pool, low = static_cast<float>(site.op.get<double>("low")),
          high = static_cast<float>(site.op.get<double>("high"))](const Call &call) {
    pool.split(call.result().elements(), 1, [&](int64_t begin, int64_t end) {
      float *out = call.result().f32() + begin;
      simd::combine(Binary::Max, {.data = call.operand(0).f32() + begin},
                    {.data = &low, .columnStride = 0}, out, 1, end - begin);
      simd::combine(Binary::Min, {.data = out}, {.data = &high, .columnStride = 0}, out, 1,
                    end - begin);
    });
  };
}

static void softmaxRows(const float *x, float *out, int64_t rows, int64_t width) {
  const auto combineRow = [&](Binary function, const float *from, int64_t start, float with) {
    simd::combine(function, {.data = from + start}, {.data = &with, .columnStride = 0}, out + start,
                  1, width);
  };
  for (int64_t start = 0; start < rows * width; start += width)
    combineRow(Binary::Sub, x, start, *std::max_element(x + start, x + start + width));
  simd::map(Unary::Exp, out, out, rows * width);
  for (int64_t start = 0; start < rows * width; start += width) {
    float sum = 0;
    simd::sumMiddle(out + start, &sum, 1, width, 1);
    combineRow(Binary::Div, out, start, sum);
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
  return {{"add", binary<Binary::Add>},
          {"sub", binary<Binary::Sub>},
          {"mul", binary<Binary::Mul>},
          {"div", binary<Binary::Div>},
          {"min", binary<Binary::Min>},
          {"max", binary<Binary::Max>},
          {"less", binary<Binary::Less>},
          {"equal", binary<Binary::Equal>},
          {"pow", pairByPair<powf>},
          {"fmod", pairByPair<fmodf>},
          {"keep", binary<Binary::ReluGrad>},
          {"broadcast", binary<Binary::First>},
          {"relu_grad", binary<Binary::ReluGrad>},
          {"sigmoid_grad", binary<Binary::SigmoidGrad>},
          {"tanh_grad", binary<Binary::TanhGrad>},
          {"neg", unary<Unary::Neg>},
          {"exp", unary<Unary::Exp>},
          {"log", unary<Unary::Log>},
          {"sqrt", unary<Unary::Sqrt>},
          {"relu", unary<Unary::Relu>},
          {"sigmoid", unary<Unary::Sigmoid>},
          {"tanh", unary<Unary::Tanh>},
          {"abs", unary<Unary::Abs>},
          {"floor", unary<Unary::Floor>},
          {"sin", oneByOne<sinf>},
          {"cos", oneByOne<cosf>},
          {"erf", oneByOne<erff>},
          {"clip", clip},
          {"row_max", rowMax},
          {"softmax", softmax},
          {"to_float", toFloat},
          {"to_int", toInt},
          {"wrap", wrapIntegers}};
}

} // namespace shardc::runtime::cpu

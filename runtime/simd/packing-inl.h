// Copies part of a matrix into the order in which a matmul reads it.
// Highway includes this once for each instruction set, hence its toggling guard.
#if defined(SHARDC_RUNTIME_SIMD_PACKING_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SHARDC_RUNTIME_SIMD_PACKING_INL_H
#undef SHARDC_RUNTIME_SIMD_PACKING_INL_H
#else
#define SHARDC_RUNTIME_SIMD_PACKING_INL_H
#endif

#include "runtime/simd/lanes-inl.h"
#include "runtime/simd/matmul.h"

#include <algorithm>

HWY_BEFORE_NAMESPACE();
namespace shardc::runtime::simd::HWY_NAMESPACE {

inline int64_t roundedUp(int64_t count, int64_t unit) { return (count + unit - 1) / unit * unit; }

/// Writes the 4 by 4 floats at `from` to `to`, with rows and columns exchanged.
inline void transposeQuads(const float *from, int64_t fromStride, float *to, int64_t toStride) {
  using Quad [[gnu::vector_size(16), gnu::aligned(4), gnu::may_alias]] = float;
  const auto row = [=](int64_t index) HWY_ATTR -> Quad {
    return *reinterpret_cast<const Quad *>(from + index * fromStride);
  };
  const auto column = [=](int64_t index)
                          HWY_ATTR { return reinterpret_cast<Quad *>(to + index * toStride); };
  const Quad low01 = __builtin_shufflevector(row(0), row(1), 0, 4, 1, 5);
  const Quad high01 = __builtin_shufflevector(row(0), row(1), 2, 6, 3, 7);
  const Quad low23 = __builtin_shufflevector(row(2), row(3), 0, 4, 1, 5);
  const Quad high23 = __builtin_shufflevector(row(2), row(3), 2, 6, 3, 7);
  *column(0) = __builtin_shufflevector(low01, low23, 0, 1, 4, 5);
  *column(1) = __builtin_shufflevector(low01, low23, 2, 3, 6, 7);
  *column(2) = __builtin_shufflevector(high01, high23, 0, 1, 4, 5);
  *column(3) = __builtin_shufflevector(high01, high23, 2, 3, 6, 7);
}

/// Writes `rows` by `columns` floats to `to`, with rows and columns exchanged.
inline void transpose(const float *from, int64_t fromStride, int64_t rows, int64_t columns,
                      float *to, int64_t toStride) {
  constexpr int64_t kQuad = 4;
  const int64_t wholeRows = rows - rows % kQuad, wholeColumns = columns - columns % kQuad;
  for (int64_t row = 0; row < wholeRows; row += kQuad)
    for (int64_t column = 0; column < wholeColumns; column += kQuad)
      transposeQuads(from + row * fromStride + column, fromStride, to + column * toStride + row,
                     toStride);
  for (int64_t row = 0; row < rows; ++row)
    for (int64_t column = row < wholeRows ? wholeColumns : 0; column < columns; ++column)
      to[column * toStride + row] = from[row * fromStride + column];
}

/// Cuts the columns into panels of `Width`, each with its rows end to end. The last is only as wide
/// as it must be, in steps of `Unit`, and is filled up with zeros.
template <int64_t Width, int64_t Unit>
HWY_NOINLINE void pack(const Matrix &matrix, int64_t depth, int64_t columns, float *panels) {
  const int64_t whole = columns - columns % Width, rest = columns - whole;
  const int64_t lastWidth = roundedUp(rest, Unit);
  float *last = panels + whole * depth;
  if (rest != lastWidth)
    std::fill_n(last, lastWidth * depth, 0.0F);
  if (matrix.transposed) {
    for (int64_t first = 0; first < whole; first += Width)
      transpose(matrix.from(0, first).data, matrix.stride, Width, depth, panels + first * depth,
                Width);
    transpose(matrix.from(0, whole).data, matrix.stride, rest, depth, last, lastWidth);
    return;
  }
  constexpr int64_t kRowsAhead = 16;
  const hn::CappedTag<float, Unit> unit;
  const auto lanes = static_cast<int64_t>(hn::MaxLanes(unit)), stride = matrix.stride;
  const float *row = matrix.data;
  for (int64_t index = 0; index < depth; ++index, row += stride) {
    float *to = panels + index * Width;
    for (int64_t first = 0; first < whole; first += Width, to += Width * depth)
#pragma GCC unroll 4
      for (int64_t i = 0; i < Width; i += lanes) {
        __builtin_prefetch(row + kRowsAhead * stride + first + i);
        hn::Store(hn::LoadU(unit, row + first + i), unit, to + i);
      }
  }
  for (int64_t index = 0; index < depth && rest > 0; ++index)
    forEachVector(rest, [=](auto tag, int64_t i) HWY_ATTR {
      hn::StoreU(hn::LoadU(tag, matrix.data + index * stride + whole + i), tag,
                 last + index * lastWidth + i);
    });
}

} // namespace shardc::runtime::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

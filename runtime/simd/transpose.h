#pragma once

#include <cstdint>

namespace shardc::runtime::simd {

/// Writes the 4 by 4 floats at `from` to `to`, with rows and columns exchanged.
inline void transposeQuads(const float *from, int64_t fromStride, float *to, int64_t toStride) {
  using Quad [[gnu::vector_size(16), gnu::aligned(4), gnu::may_alias]] = float;
  const auto row = [=](int64_t index) -> Quad {
    return *reinterpret_cast<const Quad *>(from + index * fromStride);
  };
  const auto column = [=](int64_t index) {
    return reinterpret_cast<Quad *>(to + index * toStride);
  };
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

} // namespace shardc::runtime::simd

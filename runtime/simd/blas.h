#pragma once

#include <cstdint>
#include <string>

namespace shardc::runtime::simd {

/// Row-major as stored; `stride` is the length of a stored row.
struct Matrix {
  const float *data = nullptr;
  int64_t stride = 0;
  bool transposed = false;
};

struct ProductShape {
  int64_t rows = 0, columns = 0, depth = 0;
};

/// out = a * b, on the calling thread.
void multiply(const Matrix &a, const Matrix &b, float *out, int64_t outStride, ProductShape shape);

/// Loads OpenBLAS if it is not loaded, and names the kernels that it runs, such as "Haswell".
std::string blasKernelName();

} // namespace shardc::runtime::simd

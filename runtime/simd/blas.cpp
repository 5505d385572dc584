#include "runtime/simd/blas.h"

#include "ir/support/error.h"

#include <cblas.h>
#include <dlfcn.h>
#include <hwy/targets.h>

#include <algorithm>
#include <cstdlib>
#include <limits>

namespace shardc::runtime::simd {

namespace {

/// Loaded by hand because OpenBLAS reads its settings, and starts threads that spin, as it loads.
class OpenBlas {
public:
  static const OpenBlas &get() {
    static const OpenBlas library;
    return library;
  }

  decltype(&cblas_sgemm) sgemm;
  decltype(&cblas_sgemv) sgemv;
  decltype(&openblas_get_corename) coreName;

private:
  OpenBlas() {
    ::setenv("OPENBLAS_NUM_THREADS", "1", /*overwrite=*/1);
    // It picks kernels by model number, and gives a processor newer than itself its slowest ones.
    if (const int64_t targets = hwy::SupportedTargets(); (targets & HWY_AVX2) != 0)
      ::setenv("OPENBLAS_CORETYPE", (targets & HWY_AVX3) != 0 ? "SkylakeX" : "Haswell",
               /*overwrite=*/0);
    void *library = ::dlopen("libopenblas.so.0", RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr)
      throw failure("", "cannot load OpenBLAS: {}", ::dlerror())
          .fix("install it, on Debian with `apt-get install libopenblas0-pthread`");
    sgemm = reinterpret_cast<decltype(sgemm)>(::dlsym(library, "cblas_sgemm"));
    sgemv = reinterpret_cast<decltype(sgemv)>(::dlsym(library, "cblas_sgemv"));
    coreName = reinterpret_cast<decltype(coreName)>(::dlsym(library, "openblas_get_corename"));
  }
};

} // namespace

std::string blasKernelName() { return OpenBlas::get().coreName(); }

static blasint narrow(int64_t size) {
  if (size > std::numeric_limits<blasint>::max())
    throw badInput("", "a matrix has a side of {}, and the limit is {}", size,
                   std::numeric_limits<blasint>::max())
        .fix("use a smaller batch");
  return static_cast<blasint>(size);
}

static CBLAS_TRANSPOSE flag(bool transposed) { return transposed ? CblasTrans : CblasNoTrans; }

/// out = matrix * vector, where `matrix` as used has `rows` rows.
static void multiplyVector(const Matrix &matrix, const float *vector, int64_t vectorStride,
                           float *out, int64_t outStride, int64_t rows, int64_t depth) {
  // Some of its kernels scale what `out` held by zero, which would keep a stale NaN.
  for (int64_t row = 0; row < rows; ++row)
    out[row * outStride] = 0;
  OpenBlas::get().sgemv(
      CblasRowMajor, flag(matrix.transposed), narrow(matrix.transposed ? depth : rows),
      narrow(matrix.transposed ? rows : depth), 1, matrix.data, narrow(matrix.stride), vector,
      narrow(vectorStride), 1, out, narrow(outStride));
}

void multiply(const Matrix &a, const Matrix &b, float *out, int64_t outStride, ProductShape shape) {
  const auto [rows, columns, depth] = shape;
  if (rows == 0 || columns == 0)
    return;
  if (depth == 0) {
    for (int64_t row = 0; row < rows; ++row)
      std::fill_n(out + row * outStride, columns, 0.0F);
  } else if (columns == 1) {
    multiplyVector(a, b.data, b.transposed ? 1 : b.stride, out, outStride, rows, depth);
  } else if (rows == 1) {
    multiplyVector({.data = b.data, .stride = b.stride, .transposed = !b.transposed}, a.data,
                   a.transposed ? a.stride : 1, out, 1, columns, depth);
  } else {
    OpenBlas::get().sgemm(CblasRowMajor, flag(a.transposed), flag(b.transposed), narrow(rows),
                          narrow(columns), narrow(depth), 1, a.data, narrow(a.stride), b.data,
                          narrow(b.stride), 0, out, narrow(outStride));
  }
}

} // namespace shardc::runtime::simd

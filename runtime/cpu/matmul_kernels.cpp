#include "runtime/cpu/cpu_kernels.h"
#include "runtime/simd/blas.h"

namespace shardc::runtime::cpu {

using simd::Matrix;
using simd::ProductShape;

/// A multiply-add in a matrix product costs about an eighth of touching a float in memory.
static int64_t costOf(int64_t multiplyAdds) { return multiplyAdds / 8; }

static Matrix matrixOf(const Tensor &tensor, bool transposed) {
  return {.data = tensor.f32(), .stride = tensor.shape.back(), .transposed = transposed};
}

static Matrix shifted(Matrix matrix, int64_t elements) {
  matrix.data += elements;
  return matrix;
}

/// Cuts the longer side of the result, so that each thread packs as little as it can again.
static void multiplyInParts(ThreadPool &pool, const Matrix &a, const Matrix &b, float *out,
                            ProductShape shape) {
  const bool byRow = shape.rows >= shape.columns;
  const int64_t cost = costOf((byRow ? shape.columns : shape.rows) * shape.depth);
  pool.split(byRow ? shape.rows : shape.columns, cost, [&](int64_t begin, int64_t end) {
    ProductShape part = shape;
    (byRow ? part.rows : part.columns) = end - begin;
    if (byRow)
      simd::multiply(shifted(a, begin * (a.transposed ? 1 : a.stride)), b,
                     out + begin * shape.columns, shape.columns, part);
    else
      simd::multiply(a, shifted(b, begin * (b.transposed ? b.stride : 1)), out + begin,
                     shape.columns, part);
  });
}

static int64_t leadingProduct(const Tensor &tensor, size_t axesLeftOut) {
  return productOf(llvm::ArrayRef(tensor.shape).drop_back(axesLeftOut));
}

static Kernel matmul(const Site &site) {
  return [&pool = site.pool, flipA = site.op.get<int64_t>("transpose_a") != 0,
          flipB = site.op.get<int64_t>("transpose_b") != 0](const Call &call) {
    const Tensor &out = call.result();
    const Matrix a = matrixOf(call.operand(0), flipA), b = matrixOf(call.operand(1), flipB);
    const int64_t columns = out.shape.back(), depth = call.operand(0).shape.end()[flipA ? -2 : -1];
    if (call.operand(1).shape.size() == 2) {
      multiplyInParts(pool, a, b, out.f32(),
                      {.rows = leadingProduct(out, 1), .columns = columns, .depth = depth});
      return;
    }
    const int64_t rows = out.shape.end()[-2];
    pool.split(
        leadingProduct(out, 2), costOf(rows * columns * depth), [&](int64_t begin, int64_t end) {
          for (int64_t index = begin; index < end; ++index)
            simd::multiply(shifted(a, index * rows * depth), shifted(b, index * depth * columns),
                           out.f32() + index * rows * columns, columns,
                           {.rows = rows, .columns = columns, .depth = depth});
        });
  };
}

static Kernel outerSum(const Site &site) {
  return [&pool = site.pool](const Call &call) {
    const Tensor &a = call.operand(0), &b = call.operand(1);
    multiplyInParts(
        pool, matrixOf(a, /*transposed=*/true), matrixOf(b, /*transposed=*/false),
        call.result().f32(),
        {.rows = a.shape.back(), .columns = b.shape.back(), .depth = leadingProduct(a, 1)});
  };
}

Kernels matmulKernels() { return {{"matmul", matmul}, {"outer_sum", outerSum}}; }

} // namespace shardc::runtime::cpu

#include "ir/core/fusion.h"
#include "runtime/kernels/cpu/cpu_kernels.h"
#include "runtime/simd/matmul.h"

namespace shardc::runtime::cpu {

using simd::MatmulShape;
using simd::MatmulTarget;
using simd::Matrix;

/// A multiply-add in a matmul costs about an eighth of touching a float in memory.
static int64_t costOf(int64_t multiplyAdds) { return multiplyAdds / 8; }

static Matrix matrixOf(const Tensor &tensor, bool transposed) {
  return {.data = tensor.f32(), .stride = tensor.shape.back(), .transposed = transposed};
}

static MatmulTarget targetOf(const Tensor &tensor) {
  return {.data = tensor.f32(), .stride = tensor.shape.back()};
}

static Matrix shifted(Matrix matrix, int64_t elements) {
  matrix.data += elements;
  return matrix;
}

/// Cuts the longer side of the result, so that each thread packs as little as it can again.
static void multiplyInParts(ThreadPool &pool, const Matrix &a, const Matrix &b,
                            const MatmulTarget &out, MatmulShape shape) {
  const bool byRow = shape.rows >= shape.columns;
  const int64_t cost = costOf((byRow ? shape.columns : shape.rows) * shape.depth);
  pool.split(byRow ? shape.rows : shape.columns, cost, [&](int64_t begin, int64_t end) {
    MatmulShape part = shape;
    (byRow ? part.rows : part.columns) = end - begin;
    const int64_t row = byRow ? begin : 0, column = byRow ? 0 : begin;
    simd::multiply(a.from(row, 0), b.from(0, column), out.from(row, column), part);
  });
}

static int64_t leadingElements(const Tensor &tensor, size_t axesLeftOut) {
  return productOf(llvm::ArrayRef(tensor.shape).drop_back(axesLeftOut));
}

/// Runs the `matmul` with the epilogue, which may be empty.
static Kernel matmulKernel(ThreadPool &pool, const ir::Op &op, const ir::Epilogue &epilogue) {
  return [&pool, &op, epilogue, flipA = op.get<int64_t>("transpose_a") != 0,
          flipB = op.get<int64_t>("transpose_b") != 0](const Call &call) {
    Workspace &values = call.workspace();
    values.prepare(epilogue.result);
    const Tensor &left = values[op.operands[0]], &right = values[op.operands[1]];
    const Tensor &out = values[epilogue.result];
    const Matrix a = matrixOf(left, flipA), b = matrixOf(right, flipB);
    MatmulTarget target = targetOf(out);
    target.bias = epilogue.bias ? values[*epilogue.bias].f32() : nullptr;
    target.hasRelu = epilogue.hasRelu;
    target.gates = epilogue.gates ? values[*epilogue.gates].f32() : nullptr;
    const int64_t columns = out.shape.back(), depth = left.shape.end()[flipA ? -2 : -1];
    if (right.shape.size() == 2) {
      multiplyInParts(pool, a, b, target,
                      {.rows = leadingElements(out, 1), .columns = columns, .depth = depth});
      return;
    }
    const int64_t rows = out.shape.end()[-2];
    pool.split(leadingElements(out, 2), costOf(rows * columns * depth),
               [&](int64_t begin, int64_t end) {
                 for (int64_t index = begin; index < end; ++index)
                   simd::multiply(shifted(a, index * rows * depth),
                                  shifted(b, index * depth * columns), target.from(index * rows, 0),
                                  {.rows = rows, .columns = columns, .depth = depth});
               });
  };
}

static Kernel matmul(const Site &site) {
  return matmulKernel(site.pool, site.op.op, {.result = site.op.op.results.front()});
}

static Kernel fuseMatmul(const Site &site) {
  const llvm::ArrayRef<ir::Op> ops = ir::opsFusedBy(site.op.program, site.op.op);
  ir::Epilogue epilogue{.result = ops.front().results.front()};
  for (const ir::Op &op : ops.drop_front())
    epilogue.absorb(site.op.program, op);
  return matmulKernel(site.pool, ops.front(), epilogue);
}

static Kernel outerSum(const Site &site) {
  return [&pool = site.pool](const Call &call) {
    const Tensor &a = call.operand(0), &b = call.operand(1);
    multiplyInParts(
        pool, matrixOf(a, /*transposed=*/true), matrixOf(b, /*transposed=*/false),
        targetOf(call.result()),
        {.rows = a.shape.back(), .columns = b.shape.back(), .depth = leadingElements(a, 1)});
  };
}

Kernels matmulKernels() {
  return {{"matmul", matmul}, {ir::kFuseMatmul, fuseMatmul}, {"outer_sum", outerSum}};
}

} // namespace shardc::runtime::cpu

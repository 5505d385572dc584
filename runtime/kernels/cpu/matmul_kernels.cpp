#include "ir/core/fusion.h"
#include "runtime/kernels/cpu/cpu_kernels.h"
#include "runtime/kernels/cpu/grouped_sum.h"
#include "runtime/kernels/cpu/packed_operands.h"
#include "runtime/kernels/cpu/tape.h"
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

/// Cuts the longer side of the result, so that each thread packs as little as it can again. Rows
/// are preferred, since the next op cuts the batch the same way.
static void multiplyInParts(ThreadPool &pool, Tape *tape, const Matrix &a, const Matrix &b,
                            const MatmulTarget &out, MatmulShape shape,
                            simd::Multiplier multiplier) {
  if (pool.threads() == 1) {
    Tape::run(tape, [=] { simd::multiply(a, b, out, shape, multiplier); });
    return;
  }
  // Parts of whole vectors, and never of one column, which has a loop and a rounding of its own.
  constexpr int64_t kUnit = 16, kRowsWorthAPacking = 128;
  const bool byRow = shape.rows >= std::min(shape.columns, kRowsWorthAPacking * pool.threads());
  const int64_t length = byRow ? shape.rows : shape.columns;
  const int64_t units = std::max<int64_t>(length / kUnit, 1);
  const int64_t cost = costOf(kUnit * (byRow ? shape.columns : shape.rows) * shape.depth);
  pool.split(units, cost, [&](int64_t begin, int64_t end) {
    MatmulShape part = shape;
    (byRow ? part.rows : part.columns) = (end == units ? length : end * kUnit) - begin * kUnit;
    const int64_t row = byRow ? begin * kUnit : 0, column = byRow ? 0 : begin * kUnit;
    simd::multiply(a.from(row, 0), b.from(0, column), out.from(row, column), part, multiplier);
  });
}

static int64_t leadingElements(const Tensor &tensor, size_t axesLeftOut) {
  return productOf(llvm::ArrayRef(tensor.shape).drop_back(axesLeftOut));
}

/// Runs the `matmul` with the epilogue, which may be empty.
static Kernel matmulKernel(const Site &site, const ir::Op &op, const ir::Epilogue &epilogue) {
  const bool flipB = op.get<int64_t>("transpose_b") != 0;
  const ir::Shape &weights = site.op.program.typeOf(op.operands[1]).shape;
  PackedOperands::Operand *packed = nullptr;
  if (site.packed != nullptr && weights.size() == 2 && ir::isStatic(weights))
    packed = &site.packed->of(site.op.program, op.operands[1], flipB);
  return [&pool = site.pool, &op, epilogue, flipA = op.get<int64_t>("transpose_a") != 0, flipB,
          packed, tape = site.tape, multiplier = site.multiplier](const Call &call) {
    Workspace &values = call.workspace();
    values.prepare(epilogue.result);
    const Tensor &left = values[op.operands[0]], &right = values[op.operands[1]];
    const Tensor &out = values[epilogue.result];
    const Matrix a = matrixOf(left, flipA);
    Matrix b = matrixOf(right, flipB);
    b.packed = packed != nullptr ? packed->packed(b, multiplier) : nullptr;
    MatmulTarget target = targetOf(out);
    target.bias = epilogue.bias ? values[*epilogue.bias].f32() : nullptr;
    target.hasRelu = epilogue.hasRelu;
    target.gates = epilogue.gates ? values[*epilogue.gates].f32() : nullptr;
    const int64_t columns = out.shape.back(), depth = left.shape.end()[flipA ? -2 : -1];
    if (right.shape.size() == 2) {
      multiplyInParts(pool, tape, a, b, target,
                      {.rows = leadingElements(out, 1), .columns = columns, .depth = depth},
                      multiplier);
      return;
    }
    const int64_t rows = out.shape.end()[-2];
    pool.split(
        leadingElements(out, 2), costOf(rows * columns * depth), [&](int64_t begin, int64_t end) {
          Tape::run(tape, [=] {
            for (int64_t index = begin; index < end; ++index)
              simd::multiply(shifted(a, index * rows * depth), shifted(b, index * depth * columns),
                             target.from(index * rows, 0),
                             {.rows = rows, .columns = columns, .depth = depth}, multiplier);
          });
        });
  };
}

static Kernel matmul(const Site &site) {
  return matmulKernel(site, site.op.op, {.result = site.op.op.results.front()});
}

static Kernel fuseMatmul(const Site &site) {
  const llvm::ArrayRef<ir::Op> ops = ir::opsFusedBy(site.op.program, site.op.op);
  ir::Epilogue epilogue{.result = ops.front().results.front()};
  for (const ir::Op &op : ops.drop_front())
    epilogue.absorb(site.op.program, op);
  return matmulKernel(site, ops.front(), epilogue);
}

static Kernel outerSum(const Site &site) {
  if (ir::examplesInGroup(site.op.program, site.op.op) > 0)
    return [&pool = site.pool, sum = GroupedSum(site.op)](const Call &call) mutable {
      sum.run(pool, call);
    };
  return [&pool = site.pool, multiplier = site.multiplier](const Call &call) {
    const Tensor &a = call.operand(0), &b = call.operand(1);
    multiplyInParts(
        pool, /*tape=*/nullptr, matrixOf(a, /*transposed=*/true), matrixOf(b, /*transposed=*/false),
        targetOf(call.result()),
        {.rows = a.shape.back(), .columns = b.shape.back(), .depth = leadingElements(a, 1)},
        multiplier);
  };
}

Kernels matmulKernels() {
  return {{"matmul", matmul}, {ir::kFuseMatmul, fuseMatmul}, {"outer_sum", outerSum}};
}

} // namespace shardc::runtime::cpu

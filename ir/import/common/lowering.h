// The steps of lowering that ONNX and Paddle define alike.
#pragma once

#include "ir/import/common/node_builder.h"
#include "ir/ops/random.h"

namespace shardc::ir {

/// Positions on one axis, all within it.
struct Range {
  int64_t start = 0, count = 0, step = 1;
};

/// The size of an axis, which may not vary with the batch.
int64_t fixedExtent(const NodeBuilder &c, const Shape &shape, int64_t axis);
Operand take(const NodeBuilder &c, const Operand &operand, int64_t axis, Range range);
/// Python's x[start:end:step] on one axis.
Operand sliceAxis(const NodeBuilder &c, const Operand &operand, int64_t axis, int64_t start,
                  Size end, int64_t step);
/// Splits an axis into parts of these sizes.
Operands split(const NodeBuilder &c, const Operand &operand, int64_t axis, const Ints &sizes);
Operand concatenate(const NodeBuilder &c, const Operands &parts, int64_t axis);
/// NumPy's take(operand, indices, axis).
Operand gather(const NodeBuilder &c, const Operand &operand, const Operand &indices, int64_t axis);

/// A reshape's target, in which -1 takes what is left, and 0 may copy a size.
Shape resolveTarget(const NodeBuilder &c, const Shape &from, const std::vector<Size> &sizes,
                    bool zeroCopies);
/// The shape with the axes from `begin` up to `end` as one.
Shape mergeAxes(const NodeBuilder &c, const Shape &shape, int64_t begin, int64_t end);

using SizeOp = std::optional<Size> (*)(Size, Size);
/// Applies the operation to each pair of elements. Both operands must broadcast to `shape`.
KnownInts fold(const NodeBuilder &c, SizeOp operation, const KnownInts &a, const KnownInts &b,
               const Shape &shape);
/// Known integers as f32, in which the batch is the global one.
ValueId floatsOf(const NodeBuilder &c, const KnownInts &known);

/// What an integer type of so many bits keeps of the operand. Sizes of the batch stay as they are.
Operand wrapped(const NodeBuilder &c, const Operand &operand, int64_t bits, bool isSigned);

/// `sumOver` and `meanOver` drop `axes`, which must ascend.
ValueId sumOver(const NodeBuilder &c, ValueId value, const Ints &axes);
ValueId meanOver(const NodeBuilder &c, ValueId value, const Ints &axes);

/// Drops elements at random in training. Ops with different names draw independently.
ValueId dropout(const NodeBuilder &c, ValueId value, double rate, const std::string &name);
/// Draws for each example, or once a step for a shape without the batch. Integers need a `count`.
ValueId randomNumbers(const NodeBuilder &c, const Shape &shape, Distribution kind,
                      const std::string &name, const Values &count = {});
/// The lengths of the ragged input that has this many elements; empty if there is none.
std::optional<ValueId> lengthsFor(const Program &program, const Dim &count);

/// An operand of a matmul: `value`, or `value` with its last two axes swapped.
struct Matrix {
  ValueId value;
  bool isTransposed = false;

  Matrix transposed() const { return {.value = value, .isTransposed = !isTransposed}; }
};

/// Looks through a transpose, which the matmul then does for free.
Matrix matrixOf(const NodeBuilder &c, const Operand &operand);
/// NumPy's matmul. A vector is never transposed.
ValueId multiplyMatrices(const NodeBuilder &c, Matrix a, Matrix b);

} // namespace shardc::ir

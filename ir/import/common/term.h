#pragma once

#include "ir/import/common/lowering.h"

#include <limits>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace shardc::ir {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// An operand that lowerings compute with as with a NumPy array. What follows from known integers
/// and constant scalars is worked out at once; anything else adds ops. Booleans are 0 and 1.
class Term {
public:
  Term(const NodeBuilder &node, Operand operand) : node_(&node), operand_(std::move(operand)) {}
  /// 0, 1, 2 and so on.
  static Term positions(const NodeBuilder &node, const Dim &count);
  static Term integer(const NodeBuilder &node, int64_t number);

  operator Operand() const { return operand_; }
  const NodeBuilder &node() const { return *node_; }
  /// The term as a value of the program, in which the batch size is that of the global batch.
  ValueId value() const;
  /// Null unless the term is integers that are known at import.
  const KnownInts *known() const { return std::get_if<KnownInts>(&operand_); }
  /// Empty unless the term is a constant with one element.
  std::optional<double> number() const { return node_->numberOf(operand_); }
  Shape shape() const { return node_->shapeOf(operand_); }
  int64_t rank() const { return std::ssize(shape()); }
  Dim dim(int64_t axis) const { return shape()[node_->axis(axis, rank())]; }
  /// The size of an axis, which may not vary with the batch.
  int64_t extent(int64_t axis) const;
  bool isFloat() const { return node_->holdsFloats(operand_); }
  /// Whether the ops behind the term show that it holds only 0 and 1.
  bool isBoolean() const;
  /// An operand of the op that defines the term, if that op has this name.
  std::optional<Term> source(OpName op, size_t index = 0) const;
  /// The source of a reshape that merged other axes in front of the batch, and so interleaved the
  /// examples.
  std::optional<Term> beforeInterleaving() const;

  /// A scalar of the term's type.
  Term like(double number) const;
  Term floats() const;
  /// Rounded towards zero.
  Term integers() const;
  /// With no gradient.
  Term detached() const { return isFloat() ? apply("stop_gradient") : *this; }

  /// `apply` adds a unary op, and `combine` a binary element-wise one.
  Term apply(OpName op, Attributes attributes = {}) const;
  Term combine(OpName op, const Term &other) const;

  // Below, a negative axis counts from the end.
  Term reshaped(const Shape &target) const;
  Term broadcast(const Shape &target) const;
  Term transposed(const Ints &order) const;
  Term moved(int64_t from, int64_t to) const;
  Term unsqueezed(int64_t axis) const;
  Term squeezed(int64_t axis) const;
  Term sliced(int64_t axis, int64_t start, int64_t count, int64_t step = 1) const;
  /// One position of an axis, without that axis.
  Term at(int64_t axis, int64_t position) const { return sliced(axis, position, 1).squeezed(axis); }
  /// A negative amount cuts positions off.
  Term padded(int64_t axis, int64_t before, int64_t after, const Term &fill) const;
  /// From each row of the last axis, the elements at that row's `positions`.
  Term picked(const Term &positions) const;

  // These reductions keep the axis, with a size of 1.
  Term sum(int64_t axis) const;
  Term max(int64_t axis) const;
  /// Combines the positions of an axis of fixed size in pairs, until one is left.
  Term folded(OpName op, int64_t axis) const;

private:
  Term with(Operand operand) const { return {*node_, std::move(operand)}; }

  const NodeBuilder *node_;
  Operand operand_;
};

using Terms = std::vector<Term>;

inline Term operator+(const Term &a, const Term &b) { return a.combine("add", b); }
inline Term operator-(const Term &a, const Term &b) { return a.combine("sub", b); }
inline Term operator*(const Term &a, const Term &b) { return a.combine("mul", b); }
inline Term operator/(const Term &a, const Term &b) { return a.combine("div", b); }
inline Term operator+(const Term &a, double b) { return b == 0 ? a : a + a.like(b); }
inline Term operator*(const Term &a, double b) { return b == 1 ? a : a * a.like(b); }
inline Term operator-(double a, const Term &b) { return b.like(a) - b; }
inline Term operator/(double a, const Term &b) { return b.like(a) / b; }
inline Term operator-(const Term &a) { return a.isFloat() ? a.apply("neg") : 0 - a; }

/// Comparisons give 0 and 1 in their operands' type.
inline Term isLess(const Term &a, const Term &b) { return a.combine("less", b); }
inline Term isEqual(const Term &a, const Term &b) { return a.combine("equal", b); }
inline Term isZero(const Term &a) { return isEqual(a, a.like(0)); }
/// In a tie, `b` gets the gradient.
inline Term smaller(const Term &a, const Term &b) { return a.combine("min", b); }
inline Term larger(const Term &a, const Term &b) { return a.combine("max", b); }
inline Term magnitude(const Term &a) { return a.isFloat() ? a.apply("abs") : larger(a, -a); }

/// `a` where the condition is 1, and `b` where it is 0. The other may be infinite or NaN there.
Term select(const Term &condition, const Term &a, const Term &b);
Term joined(const Terms &parts, int64_t axis);
/// Each row of `rows` times each row of the matrix `weights`, as in a linear layer.
Term timesRowsOf(const Term &rows, const Term &weights);
/// NumPy's take(table, indices, axis).
Term gathered(const Term &table, const Term &indices, int64_t axis = 0);

/// log(1 + exp(x)) and log(sigmoid(x)), which stay finite.
Term softplus(const Term &x);
Term logSigmoid(const Term &x);
/// The log of the softmax over the last axis.
Term logSoftmax(const Term &x);
/// The root of a sum of squares, with PyTorch's gradient of 0 where that sum is 0.
Term normFromSquares(const Term &sum);

} // namespace shardc::ir

#include "ir/import/common/term.h"

#include "ir/core/axes.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>
#include <map>
#include <numeric>
#include <utility>

namespace shardc::ir {

namespace {

/// How an elementwise op is worked out at import.
struct Folding {
  SizeOp onSizes;
  float (*onFloats)(float, float);
};

} // namespace

static const Folding *foldingOf(OpName op) {
  static const std::map<std::string_view, Folding> table{
      {"add", {add, [](float a, float b) { return a + b; }}},
      {"sub", {subtract, [](float a, float b) { return a - b; }}},
      {"mul", {multiply, [](float a, float b) { return a * b; }}},
      {"div", {divide, [](float a, float b) { return a / b; }}},
      {"less", {less, [](float a, float b) { return a < b ? 1.0F : 0.0F; }}},
      {"equal", {equal, [](float a, float b) { return a == b ? 1.0F : 0.0F; }}},
      {"min", {minimum, [](float a, float b) { return a < b || std::isnan(a) ? a : b; }}},
      {"max", {maximum, [](float a, float b) { return a > b || std::isnan(a) ? a : b; }}},
      {"pow", {nullptr, [](float a, float b) { return std::pow(a, b); }}},
      {"fmod", {nullptr, [](float a, float b) { return std::fmod(a, b); }}},
      {"neg", {nullptr, [](float a, float) { return -a; }}},
      {"sqrt", {nullptr, [](float a, float) { return std::sqrt(a); }}},
      {"floor", {nullptr, [](float a, float) { return std::floor(a); }}},
  };
  const auto found = table.find(op);
  return found == table.end() ? nullptr : &found->second;
}

Term Term::positions(const NodeBuilder &node, const Dim &count) {
  if (!isSmall({count}))
    return {node, node.builder.add("iota", {}, {{"shape", Shape{count}}})};
  Ints numbers(count.factor);
  std::iota(numbers.begin(), numbers.end(), 0);
  return {node, KnownInts::of(numbers)};
}

Term Term::integer(const NodeBuilder &node, int64_t number) {
  return {node, KnownInts{.values = {{.fixed = number}}}};
}

ValueId Term::value() const {
  if (known() == nullptr || known()->fixedValues())
    return node_->valueOf(operand_);
  // Only the batch size itself passes through a float, which would round a large multiple of it.
  KnownInts fixed = *known(), perExample = *known();
  for (auto [base, slope] : llvm::zip(fixed.values, perExample.values))
    slope = {.fixed = std::exchange(base.perExample, 0)};
  const Term batch = with(node_->floatOf({.perExample = 1})).integers();
  return (batch * with(perExample) + with(fixed)).value();
}

int64_t Term::extent(int64_t axis) const {
  return fixedExtent(*node_, shape(), node_->axis(axis, rank()));
}

std::optional<Term> Term::source(OpName op, size_t index) const {
  const Op *maker = node_->makerOf(operand_, op);
  if (maker == nullptr || index >= maker->operands.size())
    return std::nullopt;
  return with(maker->operands[index]);
}

static bool showsBoolean(const Term &term, int depth) {
  if (const KnownInts *known = term.known())
    return llvm::all_of(known->values,
                        [](Size size) { return size == Size{} || size == Size{.fixed = 1}; });
  if (term.source("less") || term.source("equal") || term.number() == 0 || term.number() == 1)
    return true;
  if (depth == 0)
    return false;
  for (const OpName op :
       std::to_array<OpName>({"to_int", "to_float", "reshape", "broadcast", "transpose", "slice"}))
    if (const std::optional<Term> from = term.source(op))
      return showsBoolean(*from, depth - 1);
  for (const OpName op : std::to_array<OpName>({"min", "max", "mul"}))
    if (const std::optional<Term> from = term.source(op))
      return showsBoolean(*from, depth - 1) && showsBoolean(*term.source(op, 1), depth - 1);
  return false;
}

bool Term::isBoolean() const {
  constexpr int kOpsToLookBack = 8;
  return showsBoolean(*this, kOpsToLookBack);
}

std::optional<Term> Term::beforeInterleaving() const {
  std::optional<Term> from = source("reshape");
  if (!from || rank() == 0 || dim(0).isStatic())
    return std::nullopt;
  const Shape before = from->shape();
  const auto outside = llvm::ArrayRef(before).take_while([](const Dim &d) { return d.isStatic(); });
  return staticProduct(outside) > 1 ? from : std::nullopt;
}

Term Term::like(double number) const {
  if (isFloat())
    return with(node_->builder.scalar(static_cast<float>(number)));
  if (number != std::trunc(number) || std::abs(number) >= 0x1p63)
    throw node_->error("combines integers with {}", number).fix("cast them to float32 first");
  return integer(*node_, static_cast<int64_t>(number));
}

Term Term::floats() const {
  if (isFloat())
    return *this;
  if (known() != nullptr)
    return with(floatsOf(*node_, *known()));
  if (const std::optional<Term> from = source("to_int"); from && from->isBoolean())
    return *from;
  return apply("to_float");
}

Term Term::integers() const {
  if (!isFloat())
    return *this;
  const Op *constant = node_->makerOf(operand_, "constant");
  if (constant == nullptr)
    return apply("to_int");
  Ints numbers;
  for (const float number : constant->get<Literal>("value").data.as<float>()) {
    if (!(std::abs(number) < 0x1p63F))
      throw node_->error("cannot make an integer of {}", number);
    numbers.push_back(static_cast<int64_t>(number));
  }
  return with(constantOperand(
      node_->builder, {.type = Type::i64(shape()), .data = Bytes::own(std::move(numbers))}));
}

Term Term::apply(OpName op, Attributes attributes) const {
  if (const Folding *folding = foldingOf(op); folding != nullptr && isFloat() && number())
    return like(folding->onFloats(static_cast<float>(*number()), 0)).reshaped(shape());
  return with(node_->builder.add(op, {value()}, std::move(attributes)));
}

Term Term::combine(OpName op, const Term &other) const {
  const std::optional<Shape> joint = broadcastShapes(shape(), other.shape());
  if (!joint)
    throw node_->error("cannot broadcast {} with {}", ir::toString(shape()),
                       ir::toString(other.shape()));
  if (const Folding *folding = foldingOf(op)) {
    if (known() && other.known() && folding->onSizes != nullptr && isSmall(*joint))
      return with(fold(*node_, folding->onSizes, *known(), *other.known(), *joint));
    if (isFloat() && other.isFloat() && number() && other.number())
      return like(folding->onFloats(static_cast<float>(*number()),
                                    static_cast<float>(*other.number())))
          .reshaped(*joint);
  }
  return with(node_->builder.add(op, {value(), other.value()}));
}

Term Term::reshaped(const Shape &target) const {
  if (target == shape())
    return *this;
  // A constant stays one, so that it can still be folded.
  if (isFloat() && number() && product(target) == Dim(1)) {
    Literal literal = Literal::scalar(static_cast<float>(*number()));
    literal.type.shape = target;
    return with(constantOperand(node_->builder, literal));
  }
  return with(node_->reshape(beforeInterleaving().value_or(*this), target));
}

Term Term::broadcast(const Shape &target) const {
  if (broadcastShapes(shape(), target) != target)
    throw node_->error("cannot stretch {} to {}", ir::toString(shape()), ir::toString(target));
  if (known() != nullptr && isSmall(target))
    return with(KnownInts{.shape = target, .values = known()->stretchedTo(target)});
  return with(node_->builder.broadcast(value(), target));
}

Term Term::transposed(const Ints &order) const {
  if (std::ssize(order) == rank() && std::ranges::is_sorted(order))
    return *this;
  if (std::ssize(order) == rank() && known() != nullptr)
    return with(known()->transposed(order));
  return apply("transpose", {{"order", order}});
}

Term Term::moved(int64_t from, int64_t to) const {
  from = node_->axis(from, rank());
  Ints order = axesFrom(0, rank());
  order.erase(order.begin() + from);
  order.insert(order.begin() + node_->axis(to, rank()), from);
  return transposed(order);
}

Term Term::unsqueezed(int64_t axis) const {
  Shape target = shape();
  target.insert(target.begin() + node_->axis(axis, rank() + 1), Dim(1));
  return reshaped(target);
}

Term Term::squeezed(int64_t axis) const {
  Shape target = shape();
  target.erase(target.begin() + node_->axis(axis, rank()));
  return reshaped(target);
}

Term Term::sliced(int64_t axis, int64_t start, int64_t count, int64_t step) const {
  const auto isInside = [size = extent(axis)](int64_t at) { return at >= 0 && at < size; };
  if (count < 1 || !isInside(start) || !isInside(start + (count - 1) * step))
    throw node_->error("cannot take {} positions from {} on axis {} of {}", count, start, axis,
                       ir::toString(shape()));
  return with(take(*node_, operand_, node_->axis(axis, rank()),
                   {.start = start, .count = count, .step = count > 1 ? step : 1}));
}

Term Term::padded(int64_t axis, int64_t before, int64_t after, const Term &fill) const {
  if (before == 0 && after == 0)
    return *this;
  if (std::min(before, after) < -kMaxElements)
    throw node_->error("removes more from axis {} than {} has", axis, ir::toString(shape()));
  const auto block = [&](int64_t size) {
    Shape target = shape();
    target[node_->axis(axis, rank())] = size;
    return fill.reshaped({}).broadcast(target);
  };
  const int64_t start = std::max<int64_t>(-before, 0);
  Terms parts{sliced(axis, start, extent(axis) - start + std::min<int64_t>(after, 0))};
  if (before > 0)
    parts.insert(parts.begin(), block(before));
  if (after > 0)
    parts.push_back(block(after));
  return joined(parts, axis);
}

Term Term::picked(const Term &positions) const {
  return with(node_->builder.add("pick", {value(), positions.value()}));
}

Term Term::sum(int64_t axis) const {
  // Floats would round large integers, such as ids that are combined into one.
  if (!isFloat())
    return known() == nullptr && isBoolean() ? floats().sum(axis).integers() : folded("add", axis);
  return with(sumOver(*node_, value(), {node_->axis(axis, rank())})).unsqueezed(axis);
}

Term Term::max(int64_t axis) const {
  if (!isFloat())
    return known() == nullptr && isBoolean() ? floats().max(axis).integers() : folded("max", axis);
  return moved(axis, -1).apply("row_max", {{"share_ties", int64_t{1}}}).moved(-1, axis);
}

Term Term::folded(OpName op, int64_t axis) const {
  const int64_t count = extent(axis), half = count / 2;
  if (count == 1)
    return *this;
  const Term front = sliced(axis, 0, half);
  const Term pairs = front.combine(op, sliced(axis, half, half)).folded(op, axis);
  return count % 2 == 0 ? pairs : pairs.combine(op, sliced(axis, count - 1, 1));
}

Term select(const Term &condition, const Term &a, const Term &b) {
  if (!a.isFloat()) {
    const Term chosen = condition.integers(), first = a * chosen;
    return first + b * isZero(chosen);
  }
  const Term chosen = condition.floats(), first = a.combine("keep", chosen);
  return b.rank() == 0 && b.number() == 0 ? first : first + b.combine("keep", isZero(chosen));
}

Term joined(const Terms &parts, int64_t axis) {
  const NodeBuilder &node = parts.front().node();
  return {node, concatenate(node, Operands(parts.begin(), parts.end()),
                            node.axis(axis, parts.front().rank()))};
}

Term timesRowsOf(const Term &rows, const Term &weights) {
  const NodeBuilder &node = rows.node();
  const Matrix left = matrixOf(node, rows);
  return {node, multiplyMatrices(node, left, matrixOf(node, weights).transposed())};
}

Term gathered(const Term &table, const Term &indices, int64_t axis) {
  const NodeBuilder &node = table.node();
  return {node, gather(node, table, indices, node.axis(axis, table.rank()))};
}

// A logit's cross entropy is softplus(x) for the label 0, and -log(sigmoid(x)) for the label 1.
Term softplus(const Term &x) {
  return x.combine("bce_with_logits", x.like(0).broadcast(x.shape()));
}

Term logSigmoid(const Term &x) {
  return -x.combine("bce_with_logits", x.like(1).broadcast(x.shape()));
}

Term logSoftmax(const Term &x) {
  const Term shifted = x - x.detached().max(-1);
  const Term powers = shifted.apply("exp"), sum = powers.sum(-1);
  // The largest logit's exp is 1, which would round the small terms out of the sum. A confident
  // row's loss is just those terms.
  const Term isPeak = isZero(shifted), small = (powers - isPeak).sum(-1);
  const Term lost = ((small + (isPeak.sum(-1) - sum)) / sum).detached();
  return shifted - (sum.apply("log") + lost);
}

Term normFromSquares(const Term &sum) {
  const Term zero = isZero(sum);
  return (sum + zero).apply("sqrt") - zero;
}

} // namespace shardc::ir

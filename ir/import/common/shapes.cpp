#include "ir/core/axes.h"
#include "ir/core/id_reading.h"
#include "ir/import/common/lowering.h"
#include "ir/support/enum_names.h"

#include <llvm/ADT/STLExtras.h>

#include <limits>

namespace shardc::ir {

/// Null unless the operand is a list that is known at import, as a shape is.
static const KnownInts *knownList(const Operand &operand) {
  const auto *known = std::get_if<KnownInts>(&operand);
  return known != nullptr && known->shape.size() == 1 ? known : nullptr;
}

int64_t fixedExtent(const NodeBuilder &c, const Shape &shape, int64_t axis) {
  if (!shape[axis].isStatic())
    throw c.error("works along axis {} of {}, which is the batch", axis, toString(shape))
        .fix("a batch is split among the trainers, so index and join along other axes only");
  return shape[axis].factor;
}

Operand take(const NodeBuilder &c, const Operand &operand, int64_t axis, Range range) {
  if (const auto *known = std::get_if<KnownInts>(&operand);
      known != nullptr && (range.count > 0 || known->shape.size() == 1)) {
    Ints positions(range.count);
    for (int64_t index = 0; index < range.count; ++index)
      positions[index] = range.start + index * range.step;
    return known->taken(axis, positions);
  }
  if (range.count == 0)
    throw c.error("takes nothing from axis {}, and shardc has no empty tensors", axis);
  const ValueId value = c.valueOf(operand);
  if (range.step == 1 && c.builder.shapeOf(value)[axis] == Dim(range.count))
    return value;
  return c.builder.add(
      "slice", {value},
      {{"axis", axis}, {"start", range.start}, {"size", range.count}, {"step", range.step}});
}

static Range clampedRange(int64_t start, int64_t end, int64_t step, int64_t extent) {
  if (extent == 0)
    return {};
  start += start < 0 ? extent : 0;
  end += end < 0 ? extent : 0;
  step = std::clamp(step, -extent, extent);
  const int64_t last = step > 0 ? extent : extent - 1;
  start = std::clamp<int64_t>(start, 0, last);
  end = std::clamp<int64_t>(end, step > 0 ? 0 : -1, last);
  const int64_t distance = step > 0 ? end - start : start - end;
  const int64_t count = distance <= 0 ? 0 : (distance - 1) / std::abs(step) + 1;
  return {.start = start, .count = count, .step = count > 1 ? step : 1};
}

/// Whether the bounds are those of x[:] on an axis that varies with the batch.
static bool takesWholeBatch(const Dim &dim, int64_t start, Size end, int64_t step) {
  const bool reachesEnd =
      end == Size::of(dim) || (end.isFixed() && end.fixed >= std::numeric_limits<int32_t>::max());
  return !dim.isStatic() && start == 0 && step == 1 && reachesEnd;
}

Operand sliceAxis(const NodeBuilder &c, const Operand &operand, int64_t axis, int64_t start,
                  Size end, int64_t step) {
  if (step == 0)
    throw c.error("has a step of 0");
  const Shape shape = c.shapeOf(operand);
  if (takesWholeBatch(shape[axis], start, end, step))
    return operand;
  const int64_t extent = fixedExtent(c, shape, axis);
  if (!end.isFixed())
    throw c.error("cannot have its 'ends' depend on the batch size");
  return take(c, operand, axis, clampedRange(start, end.fixed, step, extent));
}

Operands split(const NodeBuilder &c, const Operand &operand, int64_t axis, const Ints &sizes) {
  const int64_t extent = fixedExtent(c, c.shapeOf(operand), axis);
  const auto mismatch = [&] { return c.error("has parts that do not add up to {}", extent); };
  Operands parts;
  int64_t start = 0;
  for (const int64_t size : sizes) {
    if (size < 0 || size > extent - start)
      throw mismatch();
    parts.push_back(take(c, operand, axis, {.start = start, .count = size}));
    start += size;
  }
  if (start != extent)
    throw mismatch();
  return parts;
}

static std::optional<KnownInts> joinKnownLists(const Operands &parts) {
  std::vector<Size> values;
  for (const Operand &part : parts) {
    const KnownInts *list = knownList(part);
    if (list == nullptr || std::ssize(values) + std::ssize(list->values) > kMaxKnownElements)
      return std::nullopt;
    llvm::append_range(values, list->values);
  }
  return KnownInts::list(std::move(values));
}

Operand concatenate(const NodeBuilder &c, const Operands &parts, int64_t axis) {
  if (parts.size() == 1)
    return parts.front();
  if (std::optional<KnownInts> list = joinKnownLists(parts))
    return std::move(*list);
  fixedExtent(c, c.shapeOf(parts.front()), axis);
  Values values;
  for (const Operand &part : parts)
    values.push_back(c.valueOf(part));
  return c.builder.add("concat", values, {{"axis", axis}});
}

/// The indices, counted from the start, if they are known and their axis is fixed.
static std::optional<Ints> knownPositions(const NodeBuilder &c, const Operand &indices,
                                          const Dim &extent) {
  const auto *known = std::get_if<KnownInts>(&indices);
  std::optional<Ints> positions =
      known != nullptr && extent.isStatic() ? known->fixedValues() : std::nullopt;
  if (positions)
    for (int64_t &position : *positions) {
      if (position < -extent.factor || position >= extent.factor)
        throw c.error("has the index {} for an axis of size {}", position, extent.factor);
      position += position < 0 ? extent.factor : 0;
    }
  return positions;
}

/// Moves the axes from `middle` up to `end` in front of those before them.
static ValueId rotateAxes(Builder &builder, ValueId value, int64_t middle, int64_t end) {
  if (middle == 0 || middle == end)
    return value;
  Ints order = axesFrom(0, std::ssize(builder.shapeOf(value)));
  std::rotate(order.begin(), order.begin() + middle, order.begin() + end);
  return builder.add("transpose", {value}, {{"order", order}});
}

Operand gather(const NodeBuilder &c, const Operand &operand, const Operand &indices, int64_t axis) {
  Shape shape = c.shapeOf(operand);
  const int64_t idsRank = std::ssize(c.shapeOf(indices));
  const std::optional<Ints> positions = knownPositions(c, indices, shape[axis]);

  if (const auto *known = std::get_if<KnownInts>(&operand); known != nullptr && positions) {
    Shape chosen = shape;
    const Shape ids = c.shapeOf(indices);
    chosen.insert(chosen.erase(chosen.begin() + axis), ids.begin(), ids.end());
    if (isSmall(chosen))
      return KnownInts{.shape = chosen, .values = known->taken(axis, *positions).values};
  }
  if (axis > 0 && idsRank == 0 && positions) {
    const Operand slice = take(c, operand, axis, {.start = positions->front(), .count = 1});
    shape.erase(shape.begin() + axis);
    return c.builder.reshape(std::get<ValueId>(slice), shape);
  }
  const ValueId table = rotateAxes(c.builder, c.valueOf(operand), axis, axis + 1);
  const ValueId rows = c.builder.add("lookup", {table, c.valueOf(indices)},
                                     {{"ids", std::string(nameOf(IdRule::FromEnd))}});
  return rotateAxes(c.builder, rows, idsRank, idsRank + axis);
}

static Strings symbolsOf(const Shape &shape) {
  Strings symbols;
  for (const Dim &dim : shape)
    if (!dim.isStatic())
      symbols.push_back(dim.symbol);
  std::ranges::sort(symbols);
  return symbols;
}

static void checkShape(const NodeBuilder &c, const Shape &shape) {
  if (const auto problem = shapeProblem(shape))
    throw c.error("cannot give the shape {}: {}", toString(shape), *problem);
}

Shape resolveTarget(const NodeBuilder &c, const Shape &from, const std::vector<Size> &sizes,
                    bool zeroCopies) {
  Shape target;
  std::optional<size_t> open;
  for (const auto [axis, size] : llvm::enumerate(sizes)) {
    if (size == Size{.fixed = -1} && !open) {
      open = axis;
      target.emplace_back(1);
    } else if (size == Size{} && zeroCopies && axis < from.size()) {
      target.push_back(from[axis]);
    } else {
      target.push_back(c.dim(size));
    }
  }
  checkShape(c, target);
  const int64_t elements = staticProduct(from), taken = staticProduct(target);
  const Strings given = symbolsOf(from), used = symbolsOf(target);
  Strings left;
  std::ranges::set_difference(given, used, std::back_inserter(left));
  const bool fits =
      open ? elements % taken == 0 && left.size() <= 1 && std::ranges::includes(given, used)
           : elements == taken && given == used;
  if (!fits) {
    if (open)
      target[*open] = -1;
    throw c.error("cannot turn {} into {}", toString(from), toString(target));
  }
  if (open)
    target[*open] = Dim(elements / taken, left.empty() ? "" : left.front());
  return target;
}

Shape mergeAxes(const NodeBuilder &c, const Shape &shape, int64_t begin, int64_t end) {
  const std::optional<Dim> merged = product(llvm::ArrayRef(shape).slice(begin, end - begin));
  if (!merged)
    throw c.error("would merge two batch axes of {}", toString(shape));
  Shape result(shape.begin(), shape.begin() + begin);
  result.push_back(*merged);
  llvm::append_range(result, llvm::drop_begin(shape, end));
  return result;
}

} // namespace shardc::ir

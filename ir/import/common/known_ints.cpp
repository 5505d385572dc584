#include "ir/import/common/known_ints.h"

#include <llvm/ADT/STLExtras.h>

#include <functional>

namespace shardc::ir {

/// Plain integers wrap around, as they do at run time.
template <typename Operation> static Size wrapping(Size a, Size b, Operation operation) {
  return {.fixed = static_cast<int64_t>(
              operation(static_cast<uint64_t>(a.fixed), static_cast<uint64_t>(b.fixed)))};
}

std::optional<Size> add(Size a, Size b) {
  if (a.isFixed() && b.isFixed())
    return wrapping(a, b, std::plus());
  Size sum;
  if (__builtin_add_overflow(a.fixed, b.fixed, &sum.fixed) ||
      __builtin_add_overflow(a.perExample, b.perExample, &sum.perExample))
    return std::nullopt;
  return sum;
}

std::optional<Size> subtract(Size a, Size b) {
  const std::optional<Size> negated = multiply(b, {.fixed = -1});
  return negated ? add(a, *negated) : std::nullopt;
}

std::optional<Size> multiply(Size a, Size b) {
  if (a.isFixed() && b.isFixed())
    return wrapping(a, b, std::multiplies());
  if (!b.isFixed())
    std::swap(a, b);
  Size product;
  if (!b.isFixed() || __builtin_mul_overflow(a.fixed, b.fixed, &product.fixed) ||
      __builtin_mul_overflow(a.perExample, b.fixed, &product.perExample))
    return std::nullopt;
  return product;
}

std::optional<Size> divide(Size a, Size b) {
  if (!b.isFixed()) {
    if (a.fixed != 0 || b.fixed != 0)
      return std::nullopt;
    return divide({.fixed = a.perExample}, {.fixed = b.perExample});
  }
  // The least int64_t divided by -1 would trap.
  if (b.fixed == -1)
    return multiply(a, b);
  // A remainder is dropped alike for every batch size only if the sign never changes.
  const bool isPositive = a.perExample > 0 && a.fixed >= 0;
  if (b.fixed == 0 ||
      (!a.isFixed() && (a.perExample % b.fixed != 0 || (a.fixed % b.fixed != 0 && !isPositive))))
    return std::nullopt;
  return Size{.fixed = a.fixed / b.fixed, .perExample = a.perExample / b.fixed};
}

std::optional<Size> equal(Size a, Size b) {
  if (a.perExample == b.perExample)
    return Size{.fixed = a == b ? 1 : 0};
  // The two never meet if the one that grows faster is already ahead with one example.
  const std::optional<Size> lead = a.perExample > b.perExample ? subtract(a, b) : subtract(b, a);
  if (lead && lead->fixed > -lead->perExample)
    return Size{};
  return std::nullopt;
}

/// Whether a <= b for every batch size, or with `strictly`, a < b.
static bool staysBelow(Size a, Size b, bool strictly) {
  int64_t low = 0, high = 0;
  return a.perExample <= b.perExample && !__builtin_add_overflow(a.fixed, a.perExample, &low) &&
         !__builtin_add_overflow(b.fixed, b.perExample, &high) &&
         (strictly ? low < high : low <= high);
}

std::optional<Size> less(Size a, Size b) {
  if (staysBelow(a, b, /*strictly=*/true))
    return Size{.fixed = 1};
  return staysBelow(b, a, /*strictly=*/false) ? std::optional(Size{}) : std::nullopt;
}

std::optional<Size> minimum(Size a, Size b) {
  if (staysBelow(a, b, /*strictly=*/false))
    return a;
  return staysBelow(b, a, /*strictly=*/false) ? std::optional(b) : std::nullopt;
}

std::optional<Size> maximum(Size a, Size b) {
  const std::optional<Size> least = minimum(a, b);
  if (!least)
    return std::nullopt;
  return *least == a ? b : a;
}

KnownInts KnownInts::list(std::vector<Size> values) {
  return {.shape = {std::ssize(values)}, .values = std::move(values)};
}

KnownInts KnownInts::of(llvm::ArrayRef<int64_t> numbers) {
  std::vector<Size> values;
  for (const int64_t number : numbers)
    values.push_back({.fixed = number});
  return list(std::move(values));
}

std::optional<Ints> KnownInts::fixedValues() const {
  Ints numbers;
  for (const Size &value : values) {
    if (!value.isFixed())
      return std::nullopt;
    numbers.push_back(value.fixed);
  }
  return numbers;
}

std::vector<Size> KnownInts::stretchedTo(const Shape &target) const {
  std::vector<Size> result(staticProduct(target));
  for (int64_t index = 0; index < std::ssize(result); ++index) {
    int64_t rest = index, source = 0, stride = 1;
    for (const auto [own, wanted] : llvm::zip(llvm::reverse(shape), llvm::reverse(target))) {
      source += rest % wanted.factor % own.factor * stride;
      rest /= wanted.factor;
      stride *= own.factor;
    }
    result[index] = values[source];
  }
  return result;
}

KnownInts KnownInts::taken(int64_t axis, const Ints &positions) const {
  const llvm::ArrayRef<Dim> dims = shape;
  const int64_t inner = staticProduct(dims.drop_front(axis + 1));
  KnownInts result{.shape = shape};
  result.shape[axis] = std::ssize(positions);
  for (int64_t outer = 0; outer < staticProduct(dims.take_front(axis)); ++outer)
    for (const int64_t position : positions)
      llvm::append_range(result.values, llvm::ArrayRef(values).slice(
                                            (outer * dims[axis].factor + position) * inner, inner));
  return result;
}

KnownInts KnownInts::transposed(const Ints &order) const {
  KnownInts result;
  for (const int64_t axis : order)
    result.shape.push_back(shape[axis]);
  for (int64_t index = 0; index < std::ssize(values); ++index) {
    int64_t rest = index, source = 0;
    for (const int64_t axis : llvm::reverse(order)) {
      source +=
          rest % shape[axis].factor * staticProduct(llvm::ArrayRef(shape).drop_front(axis + 1));
      rest /= shape[axis].factor;
    }
    result.values.push_back(values[source]);
  }
  return result;
}

bool isSmall(const Shape &shape) {
  return shape == Shape{Dim(0)} ||
         (isStatic(shape) && !shapeProblem(shape) && staticProduct(shape) <= kMaxKnownElements);
}

} // namespace shardc::ir

#include "ir/import/known_ints.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::ir {

std::optional<Size> add(Size a, Size b) {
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
  if (b.fixed == 0 || (!a.isFixed() && (a.perExample % b.fixed != 0 || a.fixed % b.fixed != 0)))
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

bool isSmall(const Shape &shape) {
  return shape == Shape{Dim(0)} ||
         (isStatic(shape) && !shapeProblem(shape) && staticProduct(shape) <= kMaxKnownElements);
}

} // namespace shardc::ir

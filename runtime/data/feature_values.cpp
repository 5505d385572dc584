// The paths of Feature for numbers that are not text. Each gives what the number's text would give.
#include "runtime/data/feature.h"

#include <fmt/format.h>

#include <charconv>
#include <utility>

namespace shardc::runtime {

/// A float32 of 0.1 means 0.1, and not 0.100000001490116.
template <typename T> static double asWritten(T value) {
  if constexpr (std::is_same_v<T, float>) {
    if (value != std::trunc(value) || std::abs(value) >= 0x1p53) {
      std::array<char, 32> text{};
      const char *const end = std::to_chars(text.begin(), text.end(), value).ptr;
      return parseNumber({text.data(), end}, DecimalMark::Point).value_or(value);
    }
  }
  return static_cast<double>(value);
}

template <typename T> static bool fitsInt64(T value) {
  if constexpr (std::is_floating_point_v<T>)
    return value == std::trunc(value) && std::abs(value) < 0x1p53;
  else
    return std::in_range<int64_t>(value);
}

template <typename T> bool Feature::isPadValue(T value) const {
  return input_->pad && !hasLegacyEncoding_ && asWritten(value) == *input_->pad;
}

template <typename T> bool Feature::storeValue(T value, char *element) const {
  if (kind_ == Kind::Number) {
    // Without a transform, either reading rounds to the same float.
    const double number =
        transform_ == ir::Transform::None ? static_cast<double>(value) : asWritten(value);
    return fitsFloat(number) && storeNumber(number, element);
  }
  if (kind_ == Kind::Integer && fitsInt64(value)) {
    const auto integer = static_cast<int64_t>(value);
    storeInteger(integer, element);
    return suitsId(static_cast<double>(std::max(integer, lowestInteger_)));
  }
  if constexpr (std::is_integral_v<T>) {
    if (kind_ == Kind::Hash) {
      const fmt::format_int text(value);
      storeHash({text.data(), text.size()}, DecimalMark::Point, element);
      return true;
    }
  }
  return false;
}

/// Writes each value as an `Element`, and gives the union of the bits that `test` gives for them.
template <typename Element, typename T, typename Test>
static uint64_t scatter(std::span<const T> values, char *element, size_t stride, Test test) {
  using Wide = std::conditional_t<std::is_floating_point_v<Element>, double, Element>;
  uint64_t bits = 0;
  const T *const end = std::to_address(values.end());
#pragma GCC unroll 4
  for (const T *value = values.data(); value != end; ++value, element += stride) {
    const auto converted = static_cast<Element>(static_cast<Wide>(*value));
    std::memcpy(element, &converted, sizeof converted);
    bits |= test(converted);
  }
  return bits;
}

template <typename T>
size_t Feature::storeValues(std::span<const T> values, char *first, size_t stride) const {
  // The commonest cases have no branch on a value.
  if constexpr (std::is_integral_v<T>) {
    if (kind_ == Kind::Integer && !input_->clip && !rule_.mustBeExact &&
        scatter<uint64_t>(values, first, stride, [](uint64_t id) { return id; }) >> 63 == 0)
      return values.size();
  }
  // Adding to a float's exponent carries into its sign only if it is infinite or NaN.
  const auto overflows = [](float value) {
    return (std::bit_cast<uint32_t>(value) & 0x7F800000) + 0x00800000;
  };
  if (kind_ == Kind::Number && !adjusts_ &&
      scatter<float>(values, first, stride, overflows) >> 31 == 0)
    return values.size();
  size_t done = 0;
  while (done < values.size() && storeValue(values[done], first + done * stride))
    ++done;
  return done;
}

template bool Feature::isPadValue(int64_t) const;
template bool Feature::isPadValue(uint64_t) const;
template bool Feature::isPadValue(float) const;
template bool Feature::isPadValue(double) const;
template size_t Feature::storeValues(std::span<const int64_t>, char *, size_t) const;
template size_t Feature::storeValues(std::span<const uint64_t>, char *, size_t) const;
template size_t Feature::storeValues(std::span<const float>, char *, size_t) const;
template size_t Feature::storeValues(std::span<const double>, char *, size_t) const;

} // namespace shardc::runtime

#pragma once

#include <algorithm>
#include <functional>
#include <vector>

namespace shardc {

/// Sorts by `key`, and keeps the order of elements that tie. libstdc++ 12's stable_sort calls a
/// deprecated function, which makes Clang warn in our code.
template <typename T, typename Key> void stableSortBy(std::vector<T> &elements, const Key &key) {
  std::vector<const T *> order;
  order.reserve(elements.size());
  for (const T &element : elements)
    order.push_back(&element);
  std::ranges::sort(
      order, {}, [&](const T *element) { return std::pair(std::invoke(key, *element), element); });
  std::vector<T> sorted;
  sorted.reserve(order.size());
  for (const T *element : order)
    sorted.push_back(*element);
  elements = std::move(sorted);
}

} // namespace shardc

#pragma once

#include <llvm/ADT/ArrayRef.h>

#include <cstring>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace shardc {

/// Immutable bytes that are cheap to copy, such as weights inside a mapped file.
class Bytes {
public:
  Bytes() = default;
  Bytes(std::shared_ptr<const void> owner, std::string_view view)
      : owner_(std::move(owner)), view_(view) {}

  /// Takes over a std::string or a std::vector of numbers.
  template <typename Container> static Bytes own(Container values) {
    auto held = std::make_shared<const Container>(std::move(values));
    const std::string_view view(reinterpret_cast<const char *>(held->data()),
                                held->size() * sizeof(typename Container::value_type));
    return {std::move(held), view};
  }

  std::string_view view() const { return view_; }
  size_t size() const { return view_.size(); }
  bool empty() const { return view_.empty(); }
  Bytes slice(size_t offset, size_t size) const { return {owner_, view_.substr(offset, size)}; }

  /// The producer of a tensor's bytes must align them for `T`.
  template <typename T> llvm::ArrayRef<T> as() const {
    return {reinterpret_cast<const T *>(view_.data()), view_.size() / sizeof(T)};
  }

  bool operator==(const Bytes &other) const { return view_ == other.view_; }

private:
  std::shared_ptr<const void> owner_;
  std::string_view view_;
};

} // namespace shardc

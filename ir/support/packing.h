#pragma once

#include "ir/support/error.h"

#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <variant>

/// Turns values into bytes and back, between the processes of one job. Those run one release on
/// one kind of processor, and the bytes are never stored, so they carry no version and no types.
namespace shardc {

template <typename Struct> struct PackedFields;

/// Makes a struct packable; use it in namespace shardc. The list must name all of the fields, or
/// the code does not compile. A struct that is trivially copyable needs no list.
#define SHARDC_PACKED_FIELDS(Struct, ...)                                                          \
  template <> struct PackedFields<Struct> {                                                        \
    static auto of(auto &value) {                                                                  \
      auto &[__VA_ARGS__] = value;                                                                 \
      return std::tie(__VA_ARGS__);                                                                \
    }                                                                                              \
  }

namespace packing {

template <typename T, template <typename...> typename Template> inline constexpr bool kIs = false;
template <template <typename...> typename Template, typename... Parts>
inline constexpr bool kIs<Template<Parts...>, Template> = true;

template <typename T> inline constexpr bool kIsTuple = kIs<T, std::tuple> || kIs<T, std::pair>;
template <typename T>
inline constexpr bool kIsPlain = std::is_trivially_copyable_v<T> && !kIsTuple<T>;

/// A container's item, with a key that can be assigned.
template <typename T> struct Assignable : std::type_identity<T> {};
template <typename Key, typename Value>
struct Assignable<std::pair<const Key, Value>> : std::type_identity<std::pair<Key, Value>> {};

template <typename T> void write(std::string &bytes, const T &value) {
  if constexpr (kIsPlain<T>) {
    bytes.append(reinterpret_cast<const char *>(&value), sizeof value);
  } else if constexpr (kIsTuple<T>) {
    std::apply([&](const auto &...parts) { (write(bytes, parts), ...); }, value);
  } else if constexpr (kIs<T, std::optional>) {
    write(bytes, value.has_value());
    if (value)
      write(bytes, *value);
  } else if constexpr (kIs<T, std::variant>) {
    write(bytes, value.index());
    std::visit([&](const auto &chosen) { write(bytes, chosen); }, value);
  } else if constexpr (std::is_same_v<T, std::string>) {
    write(bytes, value.size());
    bytes += value;
  } else if constexpr (requires { value.begin(); }) {
    write(bytes, value.size());
    for (const auto &item : value)
      write(bytes, item);
  } else {
    write(bytes, PackedFields<T>::of(value));
  }
}

class Reader {
public:
  explicit Reader(std::string_view bytes) : bytes_(bytes) {}

  template <typename T> T read() {
    T value{};
    readInto(value);
    return value;
  }

  template <typename T> void readInto(T &value) {
    if constexpr (kIsPlain<T>) {
      std::memcpy(static_cast<void *>(&value), take(sizeof value).data(), sizeof value);
    } else if constexpr (kIsTuple<T>) {
      std::apply([this](auto &...parts) { (this->readInto(parts), ...); }, value);
    } else if constexpr (kIs<T, std::optional>) {
      if (read<bool>())
        value = read<typename T::value_type>();
    } else if constexpr (kIs<T, std::variant>) {
      readChoice(value, read<size_t>());
    } else if constexpr (std::is_same_v<T, std::string>) {
      value = take(read<size_t>());
    } else if constexpr (requires { value.begin(); }) {
      for (auto count = read<size_t>(); count > 0; --count)
        value.insert(value.end(), read<typename Assignable<typename T::value_type>::type>());
    } else {
      auto fields = PackedFields<T>::of(value);
      readInto(fields);
    }
  }

private:
  template <typename... Choices> void readChoice(std::variant<Choices...> &value, size_t index) {
    size_t next = 0;
    ((next++ == index ? void(value = read<Choices>()) : void()), ...);
  }

  std::string_view take(size_t size) {
    if (size > bytes_.size())
      throw failure("", "a message from another process of the job is cut short")
          .fix("start every role from the same version of shardc");
    const std::string_view part = bytes_.substr(0, size);
    bytes_.remove_prefix(size);
    return part;
  }

  std::string_view bytes_;
};

} // namespace packing

template <typename T> std::string pack(const T &value) {
  std::string bytes;
  packing::write(bytes, value);
  return bytes;
}

template <typename T> T unpack(std::string_view bytes) { return packing::Reader(bytes).read<T>(); }

} // namespace shardc

#pragma once

#include "ir/support/enum_names.h"

#include <fmt/format.h>
#include <llvm/ADT/STLFunctionalExtras.h>
#include <llvm/ADT/StringRef.h>

#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

/// Writes a job's TOML, for the printer and for `init`.
namespace shardc::ir::job {

/// Quoted for TOML, and safe in a comment too.
std::string tomlText(std::string_view text);
/// Quotes a name unless TOML takes it bare.
std::string tomlKey(std::string_view name);
std::string tomlFloat(double number);

/// Spells an enum, a number, a flag, a text, or a list of any of these.
template <typename T> std::string toToml(const T &value) {
  if constexpr (std::is_enum_v<T>) {
    return tomlText(nameOf(value));
  } else if constexpr (std::is_floating_point_v<T>) {
    return tomlFloat(value);
  } else if constexpr (std::is_integral_v<T>) {
    return fmt::to_string(value);
  } else if constexpr (std::is_convertible_v<T, std::string_view>) {
    return tomlText(value);
  } else {
    std::string items;
    for (const auto &item : value)
      items.append(items.empty() ? "" : ", ").append(toToml(item));
    return fmt::format("[{}]", items);
  }
}

/// The line of a place, or 0 unless the place is "PATH:LINE".
int lineIn(const std::string &path, llvm::StringRef place);

/// Ends a section's header in a stored job, ahead of the section's original line, or 0 for none.
inline constexpr std::string_view kLineMark = " #line ";

/// Writes sections in the order of the calls, with one line for each key. toml++'s own formatter
/// would sort the keys, write no comments and give a float 17 digits.
class TomlWriter {
public:
  /// With `marksLines`, each header gets the line of its place, if that place is in `path`.
  TomlWriter(std::string path, bool marksLines) : path_(std::move(path)), marksLines_(marksLines) {}

  void section(std::string_view header, const std::string &place, llvm::function_ref<void()> keys);
  /// Writes nothing if the section has neither a key nor a line in the original file.
  void optionalSection(std::string_view header, const std::string &place,
                       llvm::function_ref<void()> keys);

  template <typename T> void key(std::string_view name, const T &value) {
    text_ += fmt::format("{} = {}\n", name, toToml(value));
  }
  template <typename T> void key(std::string_view name, const std::optional<T> &value) {
    if (value)
      key(name, *value);
  }
  template <typename T>
  void keyUnless(std::string_view name, const T &value, const std::type_identity_t<T> &usual = {}) {
    if (value != usual)
      key(name, value);
  }

  const std::string &text() const { return text_; }

private:
  std::string path_, text_;
  bool marksLines_;
};

} // namespace shardc::ir::job

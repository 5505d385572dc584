#pragma once

#include "ir/support/enum_names.h"

#include <fmt/format.h>
#include <llvm/ADT/STLFunctionalExtras.h>

#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

/// Writes a job's TOML. Private to this folder.
namespace shardc::ir::job {

/// Ends a section's header in a stored job, ahead of the section's original line, or 0 for none.
inline constexpr std::string_view kLineMark = " #line ";

/// Writes sections in the order of the calls, with one line for each key. toml++'s own formatter
/// would sort the keys, write no comments and give a float 17 digits.
class TomlWriter {
public:
  /// With `marksLines`, each header gets the line of its place, if that place is in `path`.
  TomlWriter(std::string path, bool marksLines) : path_(std::move(path)), marksLines_(marksLines) {}

  /// Quotes a name unless TOML takes it bare.
  static std::string spellKey(std::string_view name);

  void section(std::string_view header, const std::string &place, llvm::function_ref<void()> keys);
  /// Writes nothing if the section has neither a key nor a line in the original file.
  void optionalSection(std::string_view header, const std::string &place,
                       llvm::function_ref<void()> keys);

  template <typename T> void key(std::string_view name, const T &value) {
    text_ += fmt::format("{} = {}\n", name, spell(value));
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
  static std::string spellText(std::string_view text);
  static std::string spellFloat(double number);

  template <typename T> static std::string spell(const T &value) {
    if constexpr (std::is_enum_v<T>) {
      return spellText(nameOf(value));
    } else if constexpr (std::is_floating_point_v<T>) {
      return spellFloat(value);
    } else if constexpr (std::is_integral_v<T>) {
      return fmt::to_string(value);
    } else if constexpr (std::is_convertible_v<T, std::string_view>) {
      return spellText(value);
    } else {
      std::string items;
      for (const auto &item : value)
        items.append(items.empty() ? "" : ", ").append(spell(item));
      return fmt::format("[{}]", items);
    }
  }

  int lineOf(const std::string &place) const;

  std::string path_, text_;
  bool marksLines_;
};

} // namespace shardc::ir::job

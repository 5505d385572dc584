#pragma once

#include "ir/support/enum_names.h"

#include <llvm/ADT/ArrayRef.h>
#include <toml++/toml.h>

#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

/// Checked access to a job's TOML. Private to this folder.
namespace shardc::ir::job {

/// Keys or values of one setting.
using Vocabulary = std::vector<std::string>;

/// The finite numbers that a setting takes. Each default is the widest bound.
struct Range {
  double low = -std::numeric_limits<float>::max();
  double high = std::numeric_limits<float>::max();
  bool excludesLow = false;
  bool excludesHigh = false;
  std::string_view words = "a finite number that fits a 32-bit float";
};
inline constexpr Range kNotNegative{.low = 0, .words = "a finite number, 0 or more"};
inline constexpr Range kPositive{.low = 0, .excludesLow = true, .words = "a finite number above 0"};
inline constexpr Range kUpToOne{.low = 0, .high = 1, .words = "a number from 0 to 1"};

class TomlTable;

/// One value with its dotted name. Every accessor throws, at the value's line, if it does not fit.
class TomlValue {
public:
  TomlValue(const toml::node &node, std::string name) : node_(&node), name_(std::move(name)) {}

  const std::string &name() const { return name_; }
  std::string place() const;
  bool isList() const { return node_->is_array(); }
  bool isTable() const { return node_->is_table(); }
  bool isInteger() const { return node_->is_integer(); }

  bool flag() const;
  int64_t integer(int64_t low, int64_t high = std::numeric_limits<int64_t>::max()) const;
  double number(const Range &range = {}) const;
  std::string text() const;
  /// Text that is not empty.
  std::string word() const;
  std::string oneOf(const Vocabulary &values) const;
  template <typename Enum> Enum choice() const {
    const auto names = namesOf(Enum{});
    return parseEnum<Enum>(oneOf({names.begin(), names.end()}), name_, place());
  }

  /// A value that is no list counts as a list of one.
  std::vector<TomlValue> items() const;
  std::vector<std::string> words() const;
  /// A table with no keys but these.
  TomlTable section(const Vocabulary &keys) const;
  /// A table whose keys the user names, in name order.
  std::vector<std::pair<std::string, TomlValue>> entries() const;

  /// "'NAME' must be WANTED, but it is VALUE".
  Error mustBe(std::string_view wanted) const;

private:
  const toml::table &table() const;
  std::string nameOfKey(std::string_view key) const;

  const toml::node *node_;
  std::string name_;

  friend class TomlTable;
};

class TomlTable {
public:
  std::string place() const { return self_.place(); }
  std::optional<TomlValue> find(std::string_view key) const;
  /// `example` is a value to show in the fix.
  TomlValue require(std::string_view key, std::string_view example) const;

  /// Sets the field if the key is there, by the accessor for the field's type. `bounds` are the
  /// arguments of `integer` or `number`.
  template <typename Field>
  void read(std::string_view key, Field &field, const auto &...bounds) const {
    const std::optional<TomlValue> value = find(key);
    if (!value)
      return;
    if constexpr (requires { field.has_value(); })
      read(key, field.emplace(), bounds...);
    else if constexpr (std::is_same_v<Field, bool>)
      field = value->flag();
    else if constexpr (std::is_enum_v<Field>)
      field = value->choice<Field>();
    else if constexpr (std::is_integral_v<Field>)
      field = value->integer(bounds...);
    else if constexpr (std::is_floating_point_v<Field>)
      field = value->number(bounds...);
    else if constexpr (std::is_same_v<Field, std::string>)
      field = value->word();
    else
      field = value->words();
  }

private:
  explicit TomlTable(TomlValue self) : self_(std::move(self)) {}

  TomlValue self_;

  friend class TomlValue;
};

} // namespace shardc::ir::job

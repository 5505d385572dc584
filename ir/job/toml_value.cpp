#include "ir/job/toml_value.h"

#include "ir/job/overrides.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::ir::job {

static std::string placeOf(const toml::source_region &region) {
  if (region.path && *region.path == kOverridePlace)
    return *region.path;
  return fmt::format("{}:{}", region.path ? *region.path : "", region.begin.line);
}

static std::string describe(const toml::node &node) {
  if (const auto *text = node.as_string())
    return fmt::format("the text \"{}\"", text->get());
  if (const auto *integer = node.as_integer())
    return fmt::format("{}", integer->get());
  if (const auto *number = node.as_floating_point())
    return fmt::format("{:#}", number->get());
  if (const auto *flag = node.as_boolean())
    return fmt::format("{}", flag->get());
  if (const auto *list = node.as_array())
    return "a list of " + counted(static_cast<int64_t>(list->size()), "value");
  return node.is_table() ? "a table" : "a date or time";
}

std::string TomlValue::place() const { return placeOf(node_->source()); }

Error TomlValue::mustBe(std::string_view wanted) const {
  return badInput(place(), "'{}' must be {}, but it is {}", name_, wanted, describe(*node_))
      .fix(fmt::format("change it to {}", wanted));
}

bool TomlValue::flag() const {
  if (!node_->is_boolean())
    throw mustBe("true or false").fix("write true or false, without quotes");
  return node_->as_boolean()->get();
}

int64_t TomlValue::integer(int64_t low, int64_t high) const {
  const auto *value = node_->as_integer();
  if (value != nullptr && value->get() >= low && value->get() <= high)
    return value->get();
  throw mustBe(high == std::numeric_limits<int64_t>::max()
                   ? fmt::format("an integer, {} or more", low)
                   : fmt::format("an integer from {} to {}", low, high));
}

double TomlValue::number(const Range &range) const {
  if (!node_->is_number())
    throw mustBe(range.words);
  const double value = node_->is_integer() ? static_cast<double>(node_->as_integer()->get())
                                           : node_->as_floating_point()->get();
  const bool aboveLow = range.excludesLow ? value > range.low : value >= range.low;
  const bool belowHigh = range.excludesHigh ? value < range.high : value <= range.high;
  if (!aboveLow || !belowHigh)
    throw mustBe(range.words);
  return value;
}

std::string TomlValue::text() const {
  if (!node_->is_string())
    throw mustBe("text in quotes");
  return node_->as_string()->get();
}

std::string TomlValue::word() const {
  std::string value = text();
  if (value.empty())
    throw badInput(place(), "'{}' has an empty name", name_).fix("fill it in, or remove it");
  if (value.find('\0') != std::string::npos)
    throw badInput(place(), "'{}' has a NUL character", name_).fix("remove it");
  return value;
}

std::string TomlValue::oneOf(const Vocabulary &values) const {
  std::string value = text();
  if (llvm::is_contained(values, value))
    return value;
  throw badInput(place(), "unknown {} '{}'", name_, value).fix(suggest(value, values));
}

std::vector<TomlValue> TomlValue::items() const {
  if (!isList())
    return {*this};
  std::vector<TomlValue> values;
  for (const toml::node &item : *node_->as_array())
    values.emplace_back(item, name_);
  return values;
}

std::vector<std::string> TomlValue::words() const {
  std::vector<std::string> values;
  for (const TomlValue &item : items())
    values.push_back(item.word());
  return values;
}

const toml::table &TomlValue::table() const {
  if (!node_->is_table())
    throw mustBe("a table").fix(
        fmt::format("write it as {{ key = value }}, or as a section headed [{}]", name_));
  return *node_->as_table();
}

std::string TomlValue::nameOfKey(std::string_view key) const {
  return fmt::format("{}{}{}", name_, name_.empty() ? "" : ".", key);
}

TomlTable TomlValue::section(const Vocabulary &keys) const {
  for (const auto &[key, node] : table()) {
    if (llvm::is_contained(keys, key.str()))
      continue;
    const std::string place = placeOf(key.source());
    throw badInput(place, "unknown key '{}'", nameOfKey(key.str())).fix(suggest(key.str(), keys));
  }
  return TomlTable(*this);
}

std::vector<std::pair<std::string, TomlValue>> TomlValue::entries() const {
  std::vector<std::pair<std::string, TomlValue>> values;
  for (const auto &[key, node] : table())
    values.emplace_back(key.str(), TomlValue(node, nameOfKey(key.str())));
  return values;
}

std::optional<TomlValue> TomlTable::find(std::string_view key) const {
  const toml::node *node = self_.table().get(key);
  if (node == nullptr)
    return std::nullopt;
  return TomlValue(*node, self_.nameOfKey(key));
}

TomlValue TomlTable::require(std::string_view key, std::string_view example) const {
  if (auto value = find(key))
    return *value;
  throw badInput(place(), "'{}' has no '{}'", self_.name(), key)
      .fix(fmt::format("add it, as in {} = {}", key, example));
}

} // namespace shardc::ir::job

#include "ir/job/settings.h"

#include "ir/job/job_file.h"

#include <fmt/core.h>
#include <toml++/toml.h>

namespace shardc::ir {

static std::string spellSetting(const toml::node &node) {
  if (const auto *integer = node.as_integer())
    return fmt::format("{}", integer->get());
  if (const auto *number = node.as_floating_point())
    return fmt::format("{}", number->get());
  if (const auto *flag = node.as_boolean())
    return fmt::format("{}", flag->get());
  if (const auto *list = node.as_array()) {
    std::string items;
    for (const toml::node &item : *list)
      items += (items.empty() ? "" : ", ") + spellSetting(item);
    return "[" + items + "]";
  }
  return "\"" + node.value_or(std::string()) + "\"";
}

static void collectSettings(const toml::node &node, const std::string &name,
                            std::map<std::string, std::string> &settings) {
  const std::string prefix = name.empty() ? "" : name + ".";
  if (const auto *table = node.as_table()) {
    for (const auto &[key, value] : *table)
      collectSettings(value, prefix + std::string(key.str()), settings);
  } else if (node.is_array_of_tables()) {
    size_t index = 0;
    for (const toml::node &item : *node.as_array())
      collectSettings(item, prefix + std::to_string(index++), settings);
  } else {
    settings[name] = spellSetting(node);
  }
}

std::map<std::string, std::string> settingsOf(const Job &job) {
  std::map<std::string, std::string> settings;
  collectSettings(toml::parse(printJob(job)), "", settings);
  return settings;
}

} // namespace shardc::ir

#include "ir/job/sections.h"
#include "ir/ops/optimizer.h"

#include <map>

namespace shardc::ir::job {
namespace {

constexpr Range kFraction{
    .low = 0, .high = 1, .excludesHigh = true, .words = "a number that is 0 or more and below 1"};

Range rangeOf(JobValues values) {
  if (values == JobValues::Fraction)
    return kFraction;
  return values == JobValues::Positive ? kPositive : kNotNegative;
}

Vocabulary ruleKeysAnd(const std::vector<std::string> &others) {
  Vocabulary keys{"rule"};
  for (const auto &[key, values] : optimizerSettings())
    keys.push_back(key);
  keys.insert(keys.end(), others.begin(), others.end());
  return keys;
}

RuleSpec parseRule(const TomlTable &section) {
  RuleSpec rule{.place = section.place()};
  if (const auto name = section.find("rule"))
    rule.rule = name->oneOf(optimizerNames());
  for (const auto &[key, values] : optimizerSettings())
    if (const auto value = section.find(key))
      rule.settings[key] = values == JobValues::Flag ? static_cast<double>(value->flag())
                                                     : value->number(rangeOf(values));
  return rule;
}

RuleSpec parseTablesRule(const TomlValue &value) {
  for (const auto &[key, entry] : value.entries())
    if (key == "clip_global_norm" || key == "schedule")
      throw badInput(entry.place(), "'{}' cannot be set for the tables alone", key)
          .fix("move it up into [optimizer], where it covers the tables too");
  return parseRule(value.section(ruleKeysAnd({})));
}

GroupSpec parseGroup(const TomlValue &value) {
  const TomlTable section = value.section(ruleKeysAnd({"match"}));
  const TomlValue match = section.require("match", "[\"top.*\"]");
  if (match.words().empty())
    throw match.mustBe("one or more globs of parameter names");
  return {.match = match.words(), .rule = parseRule(section)};
}

} // namespace

std::map<std::string, JobValues> optimizerSettings() {
  std::map<std::string, JobValues> settings;
  for (const OpDef &def : allOps())
    for (const AttributeSpec &attribute : def.attributes)
      if (attribute.jobValues != JobValues::None)
        settings.emplace(attribute.name, attribute.jobValues);
  return settings;
}

OptimizerSpec parseOptimizer(const TomlValue &value) {
  const TomlTable section =
      value.section(ruleKeysAnd({"clip_global_norm", "schedule", "tables", "group"}));
  OptimizerSpec optimizer{.dense = parseRule(section)};
  if (const auto tables = section.find("tables"))
    optimizer.tables = parseTablesRule(*tables);
  if (const auto groups = section.find("group"))
    for (const TomlValue &item : groups->items())
      optimizer.groups.push_back(parseGroup(item));
  section.read("clip_global_norm", optimizer.clipGlobalNorm, kPositive);
  if (const auto schedule = section.find("schedule"))
    optimizer.schedule = parseSchedule(*schedule);
  return optimizer;
}

} // namespace shardc::ir::job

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

/// The keys that any optimizer takes, each with its range.
std::map<std::string, Range> optimizerSettings() {
  std::map<std::string, Range> settings;
  for (const OpDef &def : allOps())
    for (const AttributeSpec &attribute : def.attributes)
      if (attribute.jobValues != JobValues::None)
        settings.emplace(attribute.name, rangeOf(attribute.jobValues));
  return settings;
}

Vocabulary ruleKeysAnd(const std::vector<std::string> &others) {
  Vocabulary keys{"rule"};
  for (const auto &[key, range] : optimizerSettings())
    keys.push_back(key);
  keys.insert(keys.end(), others.begin(), others.end());
  return keys;
}

RuleSpec parseRule(const TomlTable &section) {
  RuleSpec rule{.place = section.place()};
  if (const auto name = section.find("rule"))
    rule.rule = name->oneOf(optimizerNames());
  for (const auto &[key, range] : optimizerSettings())
    if (const auto value = section.find(key))
      rule.settings[key] = value->number(range);
  return rule;
}

RuleSpec parseTablesRule(const TomlValue &value) {
  for (const auto &[key, entry] : value.entries())
    if (key == "clip_global_norm" || key == "schedule")
      throw badInput(entry.place(), "'{}' cannot be set for the tables alone", key)
          .fix("move it up into [optimizer], where it covers the tables too");
  return parseRule(value.section(ruleKeysAnd({})));
}

} // namespace

OptimizerSpec parseOptimizer(const TomlValue &value) {
  const TomlTable section = value.section(ruleKeysAnd({"clip_global_norm", "schedule", "tables"}));
  OptimizerSpec optimizer{.dense = parseRule(section)};
  if (const auto tables = section.find("tables"))
    optimizer.tables = parseTablesRule(*tables);
  section.read("clip_global_norm", optimizer.clipGlobalNorm, kPositive);
  if (const auto schedule = section.find("schedule"))
    optimizer.schedule = parseSchedule(*schedule);
  return optimizer;
}

} // namespace shardc::ir::job

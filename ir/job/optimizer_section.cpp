#include "ir/job/sections.h"

namespace shardc::ir::job {
namespace {

constexpr Range kFraction{
    .low = 0, .high = 1, .excludesHigh = true, .words = "a number that is 0 or more and below 1"};

struct Setting {
  const char *key;
  Range range;
};

// An epsilon of 0 would divide 0 by 0 for any weight whose first gradient is 0.
constexpr std::array kSettings{
    Setting{.key = "lr", .range = kNotNegative},
    Setting{.key = "weight_decay", .range = kNotNegative},
    Setting{.key = "momentum", .range = kFraction},
    Setting{.key = "beta1", .range = kFraction},
    Setting{.key = "beta2", .range = kFraction},
    Setting{.key = "epsilon", .range = kPositive},
    Setting{.key = "l1", .range = kNotNegative},
    Setting{.key = "l2", .range = kNotNegative},
};

Vocabulary ruleKeysAnd(const std::vector<std::string> &others) {
  Vocabulary keys{"rule"};
  for (const Setting &setting : kSettings)
    keys.emplace_back(setting.key);
  keys.insert(keys.end(), others.begin(), others.end());
  return keys;
}

RuleSpec parseRule(const TomlTable &section) {
  RuleSpec rule{.place = section.place()};
  if (const auto name = section.find("rule"))
    rule.rule = name->oneOf({"sgd", "momentum", "adagrad", "adam", "rowwise_adagrad", "ftrl"});
  for (const Setting &setting : kSettings)
    if (const auto value = section.find(setting.key))
      rule.settings[setting.key] = value->number(setting.range);
  return rule;
}

RuleSpec parseTablesRule(const Value &value) {
  for (const auto &[key, entry] : value.entries())
    if (key == "clip_global_norm" || key == "schedule")
      throw badInput(entry.place(), "'{}' cannot be set for the tables alone", key)
          .fix("move it up into [optimizer], where it covers the tables too");
  return parseRule(value.section(ruleKeysAnd({})));
}

} // namespace

OptimizerSpec parseOptimizer(const Value &value) {
  const TomlTable section = value.section(ruleKeysAnd({"clip_global_norm", "schedule", "tables"}));
  OptimizerSpec optimizer{.dense = parseRule(section)};
  if (const auto tables = section.find("tables"))
    optimizer.tables = parseTablesRule(*tables);
  if (const auto norm = section.find("clip_global_norm"))
    optimizer.clipGlobalNorm = norm->number(kPositive);
  if (const auto schedule = section.find("schedule"))
    optimizer.schedule = parseSchedule(*schedule);
  return optimizer;
}

} // namespace shardc::ir::job

#include "passes/train/update_rules.h"

#include "ir/core/initial_state.h"
#include "ir/core/op_def.h"
#include "ir/ops/optimizer.h"
#include "ir/support/text.h"

#include <fnmatch.h>
#include <llvm/ADT/STLExtras.h>

#include <set>

namespace shardc::passes {

using namespace ir;
using namespace ir::update_key;

using Keys = llvm::ArrayRef<std::string_view>;

static constexpr std::array<std::string_view, 3> kDecayKeys{"weight_decay", "l1_decay",
                                                            "decoupled_decay"};
static constexpr std::array<std::string_view, 4> kClipKeys{"clip_low", "clip_high", kClipNorm,
                                                           kClipGroup};
static constexpr std::array<std::string_view, 7> kKeysOfNoOp{
    kRateFactor, kScheduled, kLazy, kClipNorm, kClipGlobalNorm, kClipGroup, kInitialUpdates};

double settingOf(const Recipe &rule, const std::string &key) {
  const auto found = rule.settings.find(key);
  return found == rule.settings.end() ? 0 : found->second;
}

static void drop(Recipe &rule, Keys keys) {
  std::erase_if(rule.settings,
                [&](const auto &entry) { return llvm::is_contained(keys, entry.first); });
}

/// A section that names its own optimizer stands alone; one that does not amends [optimizer].
static RuleSpec sectionForTables(const OptimizerSpec &optimizer) {
  RuleSpec rule = optimizer.tables.value_or(optimizer.dense);
  if (rule.rule.empty()) {
    rule.rule = optimizer.dense.rule;
    rule.settings.insert(optimizer.dense.settings.begin(), optimizer.dense.settings.end());
  }
  return rule;
}

static bool matches(const std::string &glob, const std::string &name) {
  return glob == name || ::fnmatch(glob.c_str(), name.c_str(), 0) == 0;
}

/// Null if no group matches.
static const GroupSpec *groupOf(const OptimizerSpec &optimizer, const std::string &name) {
  const auto found = llvm::find_if(optimizer.groups, [&](const GroupSpec &group) {
    return llvm::any_of(group.match, [&](const std::string &glob) { return matches(glob, name); });
  });
  return found == optimizer.groups.end() ? nullptr : &*found;
}

/// A group that names another optimizer inherits only the settings which that one has too.
static RuleSpec amended(const RuleSpec &section, RuleSpec group) {
  const bool hasOwnRule = !group.rule.empty();
  for (const auto &[key, value] : section.settings)
    if (!hasOwnRule || findOp(group.rule)->findAttribute(key) != nullptr)
      group.settings.try_emplace(key, value);
  if (!hasOwnRule)
    group.rule = section.rule;
  return group;
}

static void checkGroupsApply(const Module &module, const OptimizerSpec &optimizer) {
  if (optimizer.groups.empty())
    return;
  Strings names;
  std::set<const GroupSpec *> used;
  for (const Parameter &parameter : module.parameters)
    used.insert(groupOf(optimizer, names.emplace_back(parameter.name)));
  for (const GroupSpec &group : optimizer.groups) {
    for (const std::string &glob : group.match)
      if (llvm::none_of(names, [&](const std::string &name) { return matches(glob, name); }))
        throw badInput(group.rule.place, "`match` has '{}', which matches no parameter of {}", glob,
                       module.file)
            .fix(suggest(glob, names));
    if (!used.contains(&group))
      throw badInput(group.rule.place, "earlier groups take every parameter that this one matches")
          .fix("move it above them, since the first group that matches wins");
  }
}

static void checkSection(const RuleSpec &section, const OpDef &rule) {
  Strings known;
  for (const AttributeSpec &attribute : rule.attributes)
    if (attribute.jobValues != JobValues::None)
      known.emplace_back(attribute.name);
  for (const std::string &key : llvm::make_first_range(section.settings))
    if (!llvm::is_contained(known, key))
      throw badInput(section.place, "the optimizer {} has no setting `{}`", rule.name, key)
          .fix(
              fmt::format("remove it or change `rule`; {} takes {}", rule.name, quotedList(known)));
}

/// A module in the text form can give a parameter any words for an optimizer.
static void checkOwnOptimizer(const Module &module, const Parameter &parameter) {
  const OpDef *def = findOp(parameter.update.kind);
  if (def == nullptr || def->effect != Effect::UpdatesParameters)
    throw badInput(module.file, "'{}' is updated by '{}', which is no optimizer", parameter.name,
                   parameter.update.kind)
        .fix("name one of " + quotedList(optimizerNames()));
  for (const std::string &key : llvm::make_first_range(parameter.update.settings))
    if (def->findAttribute(key) == nullptr && !llvm::is_contained(kKeysOfNoOp, key))
      throw badInput(module.file, "the optimizer {} of '{}' has no setting `{}`", def->name,
                     parameter.name, key)
          .fix("remove it");
}

/// Whether the key belongs to some optimizers only, and so goes when a job names another.
static bool isKeyOfOneOptimizer(std::string_view key) {
  if (llvm::is_contained(kKeysOfNoOp, key))
    return key == kLazy;
  return llvm::any_of(optimizerNames(), [&](const std::string &name) {
    return findOp(name)->findAttribute(key) == nullptr;
  });
}

static Recipe overridden(Recipe rule, const RuleSpec &section, const OptimizerSpec &optimizer) {
  if (!section.rule.empty()) {
    rule.kind = section.rule;
    std::erase_if(rule.settings,
                  [](const auto &entry) { return isKeyOfOneOptimizer(entry.first); });
  }
  if (section.settings.contains("weight_decay"))
    drop(rule, kDecayKeys);
  if (section.settings.contains(kRate) || optimizer.schedule)
    rule.settings.erase(kScheduled);
  if (optimizer.clipGlobalNorm) {
    drop(rule, kClipKeys);
    rule.settings[kClipGlobalNorm] = *optimizer.clipGlobalNorm;
  }
  for (const auto &[key, value] : section.settings)
    rule.settings[key] = value;
  return rule;
}

static Recipe resolve(const Module &module, const Parameter &parameter, const RuleSpec &section,
                      const OptimizerSpec &optimizer) {
  const Recipe &own = parameter.update;
  if (!own.kind.empty())
    checkOwnOptimizer(module, parameter);
  if (own.kind == kAccumulate.text())
    return own;
  Recipe rule = overridden(own, section, optimizer);
  if (rule.kind.empty())
    throw badInput(section.place, "[optimizer] names no rule")
        .fix("add one, such as rule = \"adam\"");
  checkSection(section, *findOp(rule.kind));
  // A dense parameter may be split anywhere, so each of its elements counts as a row.
  if (rule.kind == "rowwise_adagrad" && !parameter.isTable)
    rule.kind = "adagrad";
  if (own.kind.empty() || section.settings.contains(kRate) || settingOf(rule, kScheduled) != 0)
    return rule;
  if (!own.settings.contains(kRate))
    throw badInput(section.place, "the learning rate of '{}' is not in {}", parameter.name,
                   module.file)
        .fix("name the startup program as `startup` under [model], or set `lr` under [optimizer]");
  if (settingOf(own, kScheduled) != 0 && settingOf(own, kRate) == 0)
    throw badInput(section.place, "`schedule` replaces the model's, whose first learning rate is 0")
        .fix("set `lr` too");
  return rule;
}

/// Counts a decay that is the optimizer's default too.
static bool decaysWeights(const Recipe &rule) {
  return llvm::any_of(kDecayKeys, [&](std::string_view key) {
    if (const auto given = rule.settings.find(std::string(key)); given != rule.settings.end())
      return given->second != 0;
    const AttributeSpec *attribute = findOp(rule.kind)->findAttribute(key);
    return attribute != nullptr && std::get<double>(*attribute->fallback) != 0;
  });
}

static void warnIfLazy(const Module &module, const OptimizerSpec &optimizer,
                       const std::map<std::string, Recipe> &rules) {
  Strings tables;
  std::string cause;
  for (const auto &[name, rule] : rules) {
    const bool decays = decaysWeights(rule);
    const bool coasts = findOp(rule.kind)->hasMomentum && settingOf(rule, kLazy) == 0;
    if (!module.parameter(name).isTable || !(decays || coasts))
      continue;
    if (const GroupSpec *group = groupOf(optimizer, name);
        group != nullptr && !group->rule.rule.empty())
      continue;
    tables.push_back(name);
    cause = rule.kind + (decays ? " with weight decay" : "");
  }
  if (!tables.empty())
    warn(optimizer.dense.place,
         fmt::format("{} changes only the rows of {} that are in a batch, where a dense "
                     "optimizer would move every row; set `rule` in [optimizer.tables] to "
                     "accept this",
                     cause, quotedList(tables)));
}

/// Updates are what admits and evicts rows.
static void checkLimitsApply(const Module &module, const Job &job, const Strings &parameters) {
  const std::set<std::string> updated(parameters.begin(), parameters.end());
  for (const Parameter &table : module.parameters)
    if ((table.maxRows > 0 || table.admitAfter > 1 || table.expireAfter > 0) && !table.frozen &&
        !updated.contains(table.name))
      throw badInput(job.path, "'{}' gets no gradient, so nothing would admit or evict its rows",
                     table.name)
          .fix("list it in `frozen` under [model], or remove `max_rows`, `admit_after` and "
               "`expire_after`");
}

std::map<std::string, Recipe> resolveUpdateRules(const Module &module, const Job &job,
                                                 const Strings &parameters) {
  const OptimizerSpec optimizer =
      job.optimizer.value_or(OptimizerSpec{.dense = {.place = job.path}});
  const RuleSpec forTables = sectionForTables(optimizer);
  checkLimitsApply(module, job, parameters);
  checkGroupsApply(module, optimizer);
  // A section is checked even if no parameter falls under it.
  for (const RuleSpec &section : {optimizer.dense, forTables})
    if (!section.rule.empty())
      checkSection(section, *findOp(section.rule));

  std::map<std::string, Recipe> rules;
  bool replacesSchedule = false;
  for (const std::string &name : parameters) {
    const Parameter &parameter = module.parameter(name);
    if (!job.optimizer && parameter.update.kind.empty())
      throw badInput(job.path, "the job has no [optimizer], and the model has none of its own")
          .fix("add [optimizer] with `rule` and `lr`");
    RuleSpec section = parameter.isTable ? forTables : optimizer.dense;
    if (const GroupSpec *group = groupOf(optimizer, name))
      section = amended(section, group->rule);
    rules[name] = resolve(module, parameter, section, optimizer);
    replacesSchedule |=
        settingOf(parameter.update, kScheduled) != settingOf(rules[name], kScheduled);
  }
  if (optimizer.tables && llvm::none_of(module.parameters, std::mem_fn(&Parameter::isTable)))
    remark(
        optimizer.tables->place,
        "[optimizer.tables] applies to nothing, since this model has no embedding table that only "
        "lookups read; all its parameters follow [optimizer]");
  if (replacesSchedule)
    remark(optimizer.dense.place, "the job's `lr` or `schedule` replaces the model's schedule");
  if (!optimizer.tables || optimizer.tables->rule.empty())
    warnIfLazy(module, optimizer, rules);
  return rules;
}

} // namespace shardc::passes

#include "ir/core/builder.h"
#include "ir/core/op_def.h"
#include "ir/support/text.h"
#include "passes/needs.h"
#include "passes/passes.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::passes {

using namespace ir;

/// A section that names its own rule stands alone; one that does not amends [optimizer].
static RuleSpec ruleForTables(const OptimizerSpec &optimizer) {
  RuleSpec rule = optimizer.tables.value_or(optimizer.dense);
  if (rule.rule.empty()) {
    rule.rule = optimizer.dense.rule;
    rule.settings.insert(optimizer.dense.settings.begin(), optimizer.dense.settings.end());
  }
  return rule;
}

static const OpDef &checkRule(const RuleSpec &rule) {
  const OpDef *def = findOp(rule.rule);
  if (def == nullptr)
    throw badInput(rule.place, "[optimizer] names no rule").fix("add one, such as rule = \"adam\"");
  Strings known;
  for (const AttributeSpec &spec : def->attributes)
    if (spec.kind == AttributeKind::Float)
      known.emplace_back(spec.name);
  for (const auto &[key, value] : rule.settings)
    if (!llvm::is_contained(known, key))
      throw badInput(rule.place, "the rule {} has no setting `{}`", rule.rule, key)
          .fix(fmt::format("remove it or change the rule; {} takes {}", rule.rule,
                           quotedList(known)));
  return *def;
}

static void warnIfLazy(const OptimizerSpec &optimizer, const Strings &tables) {
  const RuleSpec &rule = optimizer.dense;
  const auto decay = rule.settings.find("weight_decay");
  const bool decays = decay != rule.settings.end() && decay->second != 0;
  const bool movesIdleRows = decays || rule.rule == "adam" || rule.rule == "momentum";
  if (movesIdleRows && !optimizer.tables && !tables.empty())
    warn(rule.place,
         fmt::format("{}{} changes only the rows of {} that are in a batch, where a dense "
                     "optimizer would move every row; name a rule in [optimizer.tables] to accept "
                     "this",
                     rule.rule, decays ? " with weight decay" : "", quotedList(tables)));
}

static ValueId addRateFactor(Builder &b, const OptimizerSpec &optimizer, ValueId step) {
  if (!optimizer.schedule)
    return b.scalar(1);
  return b.add("step_schedule", {step},
               {{"every", optimizer.schedule->every}, {"factor", optimizer.schedule->factor}});
}

static ValueId addGradientScale(Builder &b, const OptimizerSpec &optimizer, Values gradients) {
  if (!optimizer.clipGlobalNorm)
    return b.scalar(1);
  return b.add("clip_scale", {b.add("sum_squares", std::move(gradients))},
               {{"max", *optimizer.clipGlobalNorm}});
}

void insertUpdates(Module &module) {
  const Job &job = needJob(module);
  Program &program = needStep(module);
  const std::map<std::string, ValueId> gradients = gradientsOf(program);
  if (gradients.empty())
    throw lacks(module, "gradients in model.step", "derive-backward");
  if (llvm::any_of(program.ops,
                   [](const Op &op) { return op.def->effect == Effect::UpdatesParameters; }))
    return;
  if (!job.optimizer)
    throw badInput(job.path, "the job has no [optimizer], and the model has none of its own")
        .fix("add [optimizer] with `rule` and `lr`");
  const OptimizerSpec &optimizer = *job.optimizer;

  Strings dense, tables;
  for (const std::string &name : llvm::make_first_range(gradients))
    (module.parameter(name).isTable ? tables : dense).push_back(name);

  Builder b(module, program);
  const ValueId step = b.add("step_count", {});
  const ValueId factor = addRateFactor(b, optimizer, step);
  const auto allGradients = llvm::make_second_range(gradients);
  const ValueId scale = addGradientScale(b, optimizer, {allGradients.begin(), allGradients.end()});
  b.rename(step, "step");
  b.rename(factor, "rate_factor");
  b.rename(scale, "gradient_scale");

  const auto addUpdate = [&](const RuleSpec &rule, const Strings &names) {
    const OpDef &def = checkRule(rule);
    if (names.empty())
      return;
    Values operands{step, factor, scale};
    for (const std::string &name : names) {
      module.findParameter(name)->state.assign(def.state.begin(), def.state.end());
      operands.push_back(gradients.at(name));
    }
    Attributes attributes(rule.settings.begin(), rule.settings.end());
    attributes["parameters"] = names;
    b.addOp(def.name, operands, attributes);
  };
  addUpdate(optimizer.dense, dense);
  addUpdate(ruleForTables(optimizer), tables);
  warnIfLazy(optimizer, tables);
}

} // namespace shardc::passes

#include "ir/core/builder.h"
#include "ir/core/initial_state.h"
#include "ir/core/op_def.h"
#include "ir/ops/optimizer.h"
#include "ir/support/enum_names.h"
#include "passes/needs.h"
#include "passes/passes.h"
#include "passes/train/schedules.h"
#include "passes/train/update_rules.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::passes {

using namespace ir;
using namespace ir::update_key;

/// The attributes of the optimizer's op, except `parameters`.
static Attributes attributesOf(const Recipe &rule, const OpDef &def) {
  Attributes attributes;
  for (const auto &[key, value] : rule.settings)
    if (const AttributeSpec *spec = def.findAttribute(key))
      attributes[key] = spec->kind == AttributeKind::Int ? Attribute(int64_t{value != 0}) : value;
  if (settingOf(rule, kScheduled) != 0)
    attributes[kRate] = 1.0;
  if (rule.settings.contains(kRateFactor) && attributes.contains(kRate))
    std::get<double>(attributes.at(kRate)) *= settingOf(rule, kRateFactor);
  return attributes;
}

namespace {

class UpdateInserter {
public:
  UpdateInserter(Module &module, const Job &job, Program &program)
      : module_(module), job_(job), b_(module, program), gradients_(gradientsOf(program)) {}

  void run() {
    const auto names = llvm::make_first_range(gradients_);
    rules_ = resolveUpdateRules(module_, job_, {names.begin(), names.end()});
    step_ = named(b_.add("step_count", {}), "step");
    for (const bool tables : {false, true})
      for (const auto &[name, rule] : rules_)
        if (module_.parameter(name).isTable == tables)
          enlist(name, rule);
    for (Update &update : updates_)
      emit(update);
    if (clipsByNorm_ && module_.cluster.isAsynchronous() && module_.cluster.trainers > 1)
      warn(job_.path, fmt::format("in {}, the clip takes the norm of each trainer's own gradients",
                                  nameOf(module_.cluster.mode)));
  }

private:
  /// One update op, for all parameters that agree in everything.
  struct Update {
    const OpDef *def = nullptr;
    bool isForTables = false;
    Values operands;
    Attributes attributes;
    Strings parameters;
  };

  ValueId named(ValueId value, const std::string &name) {
    b_.rename(value, name);
    return value;
  }

  ValueId rateFactor(const Recipe &rule) {
    const bool isOwn = settingOf(rule, kScheduled) != 0;
    std::optional<ValueId> &factor = isOwn ? ownRate_ : jobsFactor_;
    if (!factor)
      factor = isOwn ? named(addOwnSchedule(b_, step_), "rate")
                     : named(addJobsSchedule(b_, job_, step_), "rate_factor");
    return *factor;
  }

  ValueId addClipScale(Values gradients, double most) {
    clipsByNorm_ = true;
    return named(
        b_.add("clip_scale", {b_.add("sum_squares", std::move(gradients))}, {{"max", most}}),
        "gradient_scale");
  }

  static std::optional<std::pair<double, double>> clipGroupOf(const Recipe &rule) {
    if (!rule.settings.contains(kClipGlobalNorm))
      return std::nullopt;
    return std::pair(settingOf(rule, kClipGlobalNorm), settingOf(rule, kClipGroup));
  }

  ValueId gradientScale(const std::string &name, const Recipe &rule) {
    if (rule.settings.contains(kClipNorm))
      return addClipScale({gradients_.at(name)}, settingOf(rule, kClipNorm));
    const auto group = clipGroupOf(rule);
    if (const auto found = scales_.find(group); found != scales_.end())
      return found->second;
    if (!group)
      return scales_[group] = named(b_.scalar(1), "gradient_scale");
    Values members;
    for (const auto &[member, itsRule] : rules_)
      if (clipGroupOf(itsRule) == group)
        members.push_back(gradients_.at(member));
    return scales_[group] = addClipScale(members, group->first);
  }

  void enlist(const std::string &name, const Recipe &rule) {
    const OpDef *def = findOp(rule.kind);
    const Update wanted{.def = def,
                        .isForTables = module_.parameter(name).isTable,
                        .operands = {step_, rateFactor(rule), gradientScale(name, rule)},
                        .attributes = attributesOf(rule, *def)};
    std::vector<size_t> &alike = updatesByOperands_[wanted.operands];
    auto match = llvm::find_if(alike, [&](size_t index) {
      const Update &other = updates_[index];
      return other.def == def && other.isForTables == wanted.isForTables &&
             other.attributes == wanted.attributes;
    });
    if (match == alike.end()) {
      match = alike.insert(match, updates_.size());
      updates_.push_back(wanted);
    }
    updates_[*match].parameters.push_back(name);
  }

  void emit(Update &update) {
    for (const std::string &name : update.parameters) {
      Parameter &parameter = *module_.findParameter(name);
      parameter.state.assign(update.def->state.begin(), update.def->state.end());
      parameter.rowState.assign(update.def->rowState.begin(), update.def->rowState.end());
      update.operands.push_back(gradients_.at(name));
      if (hasInitialState(parameter) && !startsFromInitialState(parameter))
        warn(job_.path, fmt::format("'{}' is trained by {}, which cannot use the saved state of {}",
                                    name, update.def->name, parameter.update.kind));
    }
    update.attributes["parameters"] = update.parameters;
    b_.addOp(update.def->name, update.operands, update.attributes);
  }

  Module &module_;
  const Job &job_;
  Builder b_;
  std::map<std::string, ValueId> gradients_;
  std::map<std::string, Recipe> rules_;
  ValueId step_ = 0;
  std::optional<ValueId> ownRate_, jobsFactor_;
  /// The scale of each clip group. The gradients in no group share a scale of 1.
  std::map<std::optional<std::pair<double, double>>, ValueId> scales_;
  bool clipsByNorm_ = false;
  std::vector<Update> updates_;
  /// Indices into `updates_`.
  std::map<Values, std::vector<size_t>> updatesByOperands_;
};

} // namespace

void insertUpdates(Module &module) {
  const Job &job = needJob(module);
  Program &program = needStep(module);
  if (gradientsOf(program).empty())
    throw lacks(module, "gradients in model.step", "derive-backward");
  if (llvm::none_of(program.ops,
                    [](const Op &op) { return op.def->effect == Effect::UpdatesParameters; }))
    UpdateInserter(module, job, program).run();
}

} // namespace shardc::passes

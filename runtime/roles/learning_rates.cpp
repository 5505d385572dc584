#include "runtime/roles/learning_rates.h"

#include "ir/core/dataflow.h"
#include "ir/ops/optimizer.h"
#include "ir/support/diagnostics.h"
#include "runtime/kernels/cpu/cpu_device.h"
#include "runtime/roles/role_process.h"

#include <llvm/ADT/STLExtras.h>

#include <set>

namespace shardc::runtime {

namespace {

/// Copies the ops that give an update's factor into another program. Equal ops are copied once, so
/// the trainers' and the servers' copies of a schedule become one value.
class FactorCopier {
public:
  FactorCopier(const ir::Program &from, ir::Program &to)
      : from_(from), to_(to), definitions_(definingOps(from)) {}

  /// Empty if the factor needs more than the run's progress, as in a plan that was edited by hand.
  std::optional<ir::ValueId> factorOf(const ir::Op &update) {
    step_ = update.operands[ir::kUpdateStep];
    return copyOf(update.operands[ir::kUpdateRateFactor]);
  }

private:
  std::optional<ir::ValueId> copyOf(ir::ValueId value) {
    if (!copies_.contains(value))
      copies_.emplace(value, copy(value));
    return copies_.at(value);
  }

  std::optional<ir::ValueId> copy(ir::ValueId value) {
    const ir::Op *op = definitions_[value];
    if (op == nullptr)
      return std::nullopt;
    // A server gets the step from a message, and `async` and `geo` count it with a tally.
    if (value == step_ || op->is("tally"))
      return add({.def = &ir::opDef("step_count")}, from_.typeOf(value));
    if (op->def->effect != ir::Effect::None || op->results.size() != 1)
      return std::nullopt;
    ir::Op made{.def = op->def, .attributes = op->attributes};
    for (const ir::ValueId operand : op->operands) {
      const std::optional<ir::ValueId> copied = copyOf(operand);
      if (!copied)
        return std::nullopt;
      made.operands.push_back(*copied);
    }
    return add(std::move(made), from_.typeOf(value));
  }

  ir::ValueId add(ir::Op op, const ir::Type &type) {
    for (const ir::Op &other : to_.ops)
      if (other.def == op.def && other.operands == op.operands && other.attributes == op.attributes)
        return other.results.front();
    const auto result = static_cast<ir::ValueId>(to_.values.size());
    to_.values.push_back({.name = std::to_string(result), .type = type});
    op.results = {result};
    to_.ops.push_back(std::move(op));
    return result;
  }

  const ir::Program &from_;
  ir::Program &to_;
  std::vector<const ir::Op *> definitions_;
  ir::ValueId step_ = 0;
  std::map<ir::ValueId, std::optional<ir::ValueId>> copies_;
};

} // namespace

static bool hasLearningRate(const ir::Op &op) {
  return op.def->effect == ir::Effect::UpdatesParameters &&
         op.def->findAttribute(ir::update_key::kRate) != nullptr;
}

static std::string nameOfSharers(const std::set<std::string> &parameters) {
  return parameters.size() == 1
             ? *parameters.begin()
             : fmt::format("{} and {} more", *parameters.begin(), parameters.size() - 1);
}

LearningRates::LearningRates(const RoleState &role)
    : state_{.plan = role.plan, .self = role.self, .channel = role.channel},
      cpu_(makeCpuDevice(1)) {
  std::map<Rate, std::set<std::string>> sharers;
  bool hasAll = true;
  for (const ir::Program &program : role.plan.programs) {
    FactorCopier copier(program, factors_);
    for (const ir::Op &update : llvm::make_filter_range(program.ops, hasLearningRate)) {
      const std::optional<ir::ValueId> factor = copier.factorOf(update);
      hasAll = hasAll && factor.has_value();
      if (factor)
        for (const std::string &name : update.get<ir::Strings>("parameters"))
          sharers[{update.get<double>(ir::update_key::kRate), *factor}].insert(name);
    }
  }
  if (!hasAll)
    warn(role.plan.file, "TensorBoard will lack a learning rate that needs more than the step");
  for (const auto &[rate, parameters] : sharers)
    rates_[hasAll && sharers.size() == 1 ? "" : nameOfSharers(parameters)] = rate;

  giveEachValueABuffer(factors_);
  executor_.emplace(factors_, state_, *cpu_);
}

void LearningRates::noteStep(const RunProgress &progress, int64_t examples) {
  state_.progress.stepsDone = state_.plan.cluster.isAsynchronous()
                                  ? examples / jobOf(state_.plan).train.batch
                                  : progress.stepsDone;
  state_.progress.rateFactor = progress.rateFactor;
  hasStep_ = true;
}

NamedNumbers LearningRates::ofLastStep() {
  NamedNumbers rates;
  if (!hasStep_)
    return rates;
  executor_->run();
  for (const auto &[name, rate] : rates_)
    rates[name] = rate.first * *executor_->tensorOf(rate.second).f32();
  return rates;
}

} // namespace shardc::runtime

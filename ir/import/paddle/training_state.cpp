// Carries an optimizer's saved moments, and the count of its steps, into the parameters.
#include "ir/core/initial_state.h"
#include "ir/core/keyed_rows.h"
#include "ir/import/paddle/training_parts.h"
#include "ir/support/text.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>
#include <limits>

namespace shardc::ir::paddle {

static constexpr const char *kSaveAllState =
    "save all persistable variables after one and the same step; to start the optimizer afresh, "
    "save only main.all_parameters(), or name a `rule` under [optimizer]";

namespace {

/// One update op's state, as the saved variables have it.
class SavedState {
public:
  SavedState(const TrainingGraph &graph, const Update &update) : graph_(graph), update_(update) {
    const Recipe &optimizer = update.optimizer;
    if (optimizer.kind == "momentum") {
      moments_ = {{"Velocity", 0}};
    } else if (optimizer.kind == "adagrad") {
      const auto start = optimizer.settings.find("initial_sum");
      moments_ = {{"Moment", start == optimizer.settings.end() ? 0 : start->second}};
    } else if (optimizer.kind == "adam") {
      moments_ = {{"Moment1", 0}, {"Moment2", 0}};
      powers_ = {{"Beta1Pow", optimizer.settings.at("beta1")},
                 {"Beta2Pow", optimizer.settings.at("beta2")}};
    }
  }

  /// Whether any saved value is not the one that the startup program gives it.
  bool hasMoved() const {
    return llvm::any_of(llvm::concat<const Slot>(moments_, powers_), [&](const Slot &slot) {
      const std::vector<float> *values = find(slot);
      return values != nullptr && llvm::any_of(*values, [&](float value) {
               return value != static_cast<float>(slot.start);
             });
    });
  }

  void appendTo(Parameter &parameter) const {
    checkComplete(parameter);
    std::vector<float> values;
    values.reserve(parameter.elements() * (1 + moments_.size()));
    llvm::append_range(values, parameter.initial.as<float>());
    // shardc keeps Adagrad's sum without its first value.
    for (const Slot &slot : moments_)
      for (const float value : *find(slot))
        values.push_back(value - static_cast<float>(slot.start));
    if (!powers_.empty())
      parameter.update.settings[kInitialUpdates] = countUpdates();
    parameter.initial = Bytes::own(std::move(values));
  }

private:
  struct Slot {
    const char *name;
    double start;
  };

  std::string variableIn(const Slot &slot) const { return update_.node->input(slot.name); }

  const std::vector<float> *find(const Slot &slot) const {
    const auto found = graph_.saved().find(variableIn(slot));
    return found == graph_.saved().end() ? nullptr : &found->second;
  }

  void checkComplete(const Parameter &parameter) const {
    Strings lacking;
    if (!hasAllValues(parameter))
      lacking.push_back(parameter.name);
    const auto expect = [&](const std::vector<Slot> &slots, int64_t count) {
      for (const Slot &slot : slots)
        if (find(slot) == nullptr || std::ssize(*find(slot)) != count)
          lacking.push_back(variableIn(slot));
    };
    expect(moments_, parameter.elements());
    expect(powers_, 1);
    if (!lacking.empty())
      throw badInput(graph_.program().file,
                     "the saved variables have some of the optimizer's state for '{}', but lack {}",
                     parameter.name, quotedList(lacking))
          .fix(kSaveAllState);
  }

  /// After n updates, Paddle holds each beta to the power of n + 1.
  double countUpdates() const {
    const auto betaOf = [](const Slot &slot) -> double { return static_cast<float>(slot.start); };
    // The larger beta's power is the last to underflow. From then on, the count changes nothing.
    const Slot &slowest = *std::ranges::max_element(powers_, {}, &Slot::start);
    const double power = std::max(find(slowest)->front(), std::numeric_limits<float>::min());
    const double exponent = std::max(1.0, std::round(std::log(power) / std::log(betaOf(slowest))));
    for (const Slot &slot : powers_) {
      const double error = std::abs(std::pow(betaOf(slot), exponent) - find(slot)->front());
      if (std::isnan(error) || error > 1e-3)
        throw badInput(
            graph_.program().file, "the saved '{}' and '{}' are not the same power of {} and {}",
            variableIn(powers_[0]), variableIn(powers_[1]), powers_[0].start, powers_[1].start)
            .fix(kSaveAllState);
    }
    return exponent - 1;
  }

  const TrainingGraph &graph_;
  const Update &update_;
  /// `moments_` are in the order of the `state` of shardc's op.
  std::vector<Slot> moments_, powers_;
};

} // namespace

void loadOptimizerState(const TrainingGraph &graph, const Updates &updates, Module &module,
                        const ImportOptions &options) {
  if (options.job != nullptr && options.job->optimizer &&
      !options.job->optimizer->dense.rule.empty())
    return;
  for (const auto &[name, update] : updates) {
    Parameter *parameter = module.findParameter(name);
    const SavedState state(graph, update);
    // A statistic, such as data_norm's, does not follow the program's optimizer.
    if (parameter == nullptr || parameter->update.kind != update.optimizer.kind ||
        !state.hasMoved())
      continue;
    try {
      if (parameter->isHashed)
        warn(module.file, fmt::format("'{}' is a hashed table, so its optimizer starts afresh, "
                                      "without the saved state",
                                      name));
      else
        state.appendTo(*parameter);
    } catch (const Error &error) {
      options.refuseToTrain(error);
    }
  }
}

} // namespace shardc::ir::paddle

#include "passes/train/schedules.h"

#include "ir/support/error.h"

#include <llvm/ADT/STLExtras.h>

#include <numbers>

namespace shardc::passes {

using namespace ir;

ValueId addOwnSchedule(Builder &b, ValueId step) {
  const Program *schedule = b.module().findProgram(Role::Model, phase::kSchedule);
  const Output *rate = schedule == nullptr ? nullptr : schedule->findOutput(output::kRate);
  if (rate == nullptr || !schedule->inputs.empty())
    throw badInput(b.module().file, "an optimizer is `scheduled`, but no model.schedule gives a "
                                    "`rate` from the step count alone")
        .fix("set `lr` under [optimizer]");
  Values copies(schedule->values.size());
  for (const Op &op : schedule->ops) {
    Values operands;
    for (const ValueId operand : op.operands)
      operands.push_back(copies[operand]);
    const Values results =
        op.is("step_count") ? Values{step} : b.addOp(op.name(), operands, op.attributes);
    for (const auto [result, copy] : llvm::zip(op.results, results))
      copies[result] = copy;
  }
  return copies[rate->value];
}

static ValueId addWarmupCosine(Builder &b, const Schedule &schedule, ValueId step) {
  const auto number = [&](auto value) { return b.scalar(static_cast<float>(value)); };
  const ValueId done = b.add("to_float", {step});
  const ValueId progress = b.add("div", {b.add("sub", {done, number(schedule.warmupSteps)}),
                                         number(schedule.totalSteps - schedule.warmupSteps)});
  const ValueId angle = b.add(
      "mul", {b.add("clip", {progress}, {{"low", 0.0}, {"high", 1.0}}), number(std::numbers::pi)});
  const ValueId swing = b.add("mul", {b.add("cos", {angle}), number((1 - schedule.minFactor) / 2)});
  const ValueId falling = b.add("add", {swing, number((1 + schedule.minFactor) / 2)});
  if (schedule.warmupSteps == 0)
    return falling;
  // The first step already moves the weights.
  const ValueId rising =
      b.add("div", {b.add("add", {done, number(1)}), number(schedule.warmupSteps)});
  return b.add("min", {rising, falling});
}

ValueId addJobsSchedule(Builder &b, const Job &job, ValueId step) {
  if (const Schedule *stepped = job.findSchedule(ScheduleKind::Step))
    return b.add("step_schedule", {step}, {{"every", stepped->every}, {"factor", stepped->factor}});
  if (const Schedule *cosine = job.findSchedule(ScheduleKind::WarmupCosine))
    return addWarmupCosine(b, *cosine, step);
  if (job.findSchedule(ScheduleKind::Plateau) != nullptr)
    return b.add("plateau_schedule", {step});
  return b.scalar(1);
}

} // namespace shardc::passes

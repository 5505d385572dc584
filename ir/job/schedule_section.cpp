#include "ir/job/sections.h"

namespace shardc::ir::job {
namespace {

constexpr Range kShrinking{.low = 0,
                           .high = 1,
                           .excludesLow = true,
                           .excludesHigh = true,
                           .words = "a number above 0 and below 1"};

void parseStepKeys(const TomlValue &value, Schedule &schedule) {
  const TomlTable section = value.section({"kind", "every", "factor"});
  schedule.every = section.require("every", "1000").integer(1);
  schedule.factor = section.require("factor", "0.5").number(kPositive);
}

void parseCosineKeys(const TomlValue &value, Schedule &schedule) {
  const TomlTable section = value.section({"kind", "warmup_steps", "total_steps", "min_factor"});
  schedule.totalSteps = section.require("total_steps", "10000").integer(1);
  section.read("warmup_steps", schedule.warmupSteps, 0, schedule.totalSteps - 1);
  section.read("min_factor", schedule.minFactor, kUpToOne);
}

// The defaults are those of PyTorch's ReduceLROnPlateau.
void parsePlateauKeys(const TomlValue &value, Schedule &schedule) {
  const TomlTable section = value.section({"kind", "metric", "patience", "factor", "min_factor"});
  schedule.metric = "loss";
  schedule.patience = 10;
  schedule.factor = 0.1;
  section.read("metric", schedule.metric);
  section.read("patience", schedule.patience, 0);
  section.read("factor", schedule.factor, kShrinking);
  section.read("min_factor", schedule.minFactor, kUpToOne);
}

} // namespace

Schedule parseSchedule(const TomlValue &value) {
  // The kind comes first, since it decides which other keys make sense.
  const TomlTable any = value.section({"kind", "every", "factor", "warmup_steps", "total_steps",
                                       "min_factor", "metric", "patience"});
  Schedule schedule{.place = value.place(),
                    .kind = any.require("kind", "\"step\"").choice<ScheduleKind>()};
  if (schedule.kind == ScheduleKind::Step)
    parseStepKeys(value, schedule);
  else if (schedule.kind == ScheduleKind::WarmupCosine)
    parseCosineKeys(value, schedule);
  else
    parsePlateauKeys(value, schedule);
  return schedule;
}

} // namespace shardc::ir::job

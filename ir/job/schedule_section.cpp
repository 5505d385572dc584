#include "ir/job/sections.h"

namespace shardc::ir::job {
namespace {

constexpr Range kUpToOne{.low = 0, .high = 1, .words = "a number from 0 to 1"};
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
  if (const auto warmup = section.find("warmup_steps"))
    schedule.warmupSteps = warmup->integer(0, schedule.totalSteps - 1);
  if (const auto least = section.find("min_factor"))
    schedule.minFactor = least->number(kUpToOne);
}

// The defaults are those of PyTorch's ReduceLROnPlateau.
void parsePlateauKeys(const TomlValue &value, Schedule &schedule) {
  const TomlTable section = value.section({"kind", "metric", "patience", "factor", "min_factor"});
  const auto metric = section.find("metric"), patience = section.find("patience"),
             factor = section.find("factor");
  schedule.metric = metric ? metric->word() : "loss";
  schedule.patience = patience ? patience->integer(0) : 10;
  schedule.factor = factor ? factor->number(kShrinking) : 0.1;
  if (const auto least = section.find("min_factor"))
    schedule.minFactor = least->number(kUpToOne);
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

#include "tools/driver/option_checks.h"

#include <limits>

namespace shardc::tools {

static void checkCount(std::string_view flag, std::optional<int64_t> count, int64_t least,
                       int64_t most = std::numeric_limits<int64_t>::max()) {
  if (count && (*count < least || *count > most))
    throw badInput(flag, "{} is out of range", *count)
        .fix(*count < least ? fmt::format("give {} or more", least)
                            : fmt::format("give at most {}", most));
}

static void checkTime(std::string_view flag, std::optional<Seconds> time, Seconds longest) {
  const bool isValid = !time || (time->count() > 0 && time->count() <= longest.count());
  if (!isValid)
    throw badInput(flag, "{:g} s is out of range", time->count())
        .fix(fmt::format("give a time above 0 and up to {:g} s", longest.count()));
}

void checkRanges(const ClusterOptions &cluster) {
  checkCount("--trainers", cluster.trainers, 1, ir::kMaxProcessesPerRole);
  checkCount("--servers", cluster.servers, 1, ir::kMaxProcessesPerRole);
  checkCount("--max-staleness", cluster.maxStaleness, 0);
  checkCount("--geo-steps", cluster.geoSteps, 1);
  checkCount("--memory-per-role", cluster.memoryPerRole, 1);
}

void checkRanges(const DeviceOptions &device) {
  checkCount("--threads", device.threads, 1, kMostThreads);
  checkCount("--input-workers", device.inputWorkers, 0, kMostInputWorkers);
  for (const int number : device.numbers)
    checkCount("--devices", number, 0);
}

void checkRanges(const TrainOptions &options) {
  checkRanges(options.device);
  checkCount("--steps", options.steps, 0);
  checkCount("--max-restarts", options.maxRestarts, 0);
  checkCount("--keep-checkpoints", options.checkpoints.keep, 1);
  checkCount("--checkpoint-every", options.checkpoints.everySteps, 1);
  checkTime("--checkpoint-every", options.checkpoints.everyPeriod, Seconds::max());
  if (options.checkpoints.everySteps && options.checkpoints.everyPeriod)
    throw badInput("--checkpoint-every", "this has both a number of steps and a time")
        .fix("give one of the two");
  checkTime("--timeout", options.network.timeout, kLongestTimeout);
  checkTime("--startup-timeout", options.network.startupTimeout, kLongestTimeout);
  if (options.role)
    checkCount("--index", options.role->index, 0);
}

} // namespace shardc::tools

#pragma once

#include "tools/driver/options.h"

/// Each function throws for a number that is out of its range.
namespace shardc::tools {

void checkRanges(const ClusterOptions &cluster);
void checkRanges(const DeviceOptions &device);
void checkRanges(const TrainOptions &options);

} // namespace shardc::tools

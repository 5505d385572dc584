#pragma once

#include "tools/driver/membership.h"

namespace shardc::tools {

/// This process's part in a job that another program started, by that launcher's variables. Adds
/// to the options what Paddle's launcher says of the cluster.
std::optional<Membership> fromLauncher(const Source &source, TrainOptions &options);

} // namespace shardc::tools

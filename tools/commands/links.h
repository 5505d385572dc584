#pragma once

#include "runtime/roles/training.h"
#include "tools/commands/commands.h"

namespace shardc::tools {

/// What the channels of all roles share: the deadlines, the token, TLS and the plan's fingerprint.
runtime::ChannelOptions linkOptionsFor(const RunFlags &flags, const runtime::TrainingSetup &setup);

} // namespace shardc::tools

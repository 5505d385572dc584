#pragma once

#include "runtime/roles/training.h"
#include "tools/cli/commands.h"

namespace shardc::tools {

/// What the channels of all roles share: the deadlines, the token and TLS. Refuses a job that asks
/// for TLS and would send values without it.
runtime::ChannelOptions linkOptionsFor(const RunFlags &flags, const ir::Module &plan);
/// The same, with the fingerprint of the plan and the data.
runtime::ChannelOptions linkOptionsFor(const RunFlags &flags, const runtime::TrainingSetup &setup);

} // namespace shardc::tools

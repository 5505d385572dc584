#pragma once

#include "runtime/roles/training.h"
#include "tools/cli/commands.h"

/// What `run` refuses before any role starts.
namespace shardc::tools {

/// Flags that need `--out`, or a checkpoint in it.
void checkOutputFlags(const RunFlags &flags);

/// Throws unless the job can start from what `--resume` or `--init-from` names, and write its
/// trace.
void checkStartingPoint(const runtime::TrainingSetup &setup);

} // namespace shardc::tools

#pragma once

#include "runtime/checkpoint/checkpoint.h"
#include "runtime/roles/training.h"
#include "tools/driver/options.h"

/// What `train` refuses before any role starts.
namespace shardc::tools {

/// Throws for an option that needs the run's folder, or a checkpoint in it, and lacks that.
void checkFolderOptions(const TrainOptions &options);

/// Throws unless the job can start from what `--resume` or `--init-from` names, and write its
/// trace.
/// Gives that checkpoint. A resumed `setup` gets the training files as the checkpoint has them.
std::optional<runtime::Checkpoint> checkStartingPoint(runtime::TrainingSetup &setup);

} // namespace shardc::tools

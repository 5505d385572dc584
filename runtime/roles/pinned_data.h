#pragma once

#include "runtime/roles/start.h"

/// Keeps all trainers of a run, and all its generations, on the same data.
namespace shardc::runtime {

/// Throws if the training rows never use a name in the job. Reads no further than it needs.
void checkData(const TrainingSetup &setup);

/// Throws if the run stopped in mid-epoch and these are not its training files. Reports what has
/// changed in them. A reader checks the rows before its own place when it goes there.
void checkDataToResume(const TrainingSetup &setup, const Checkpoint &checkpoint);

/// Every trainer calls it once the start is agreed. Gives `setup` with the files as trainer 0 has
/// pinned them, and sets this trainer's place in them in `start`.
TrainingSetup agreeOnData(TrainingSetup setup, Start &start, Peer self, Channel &channel);

/// Every trainer calls it for a checkpoint at `position`, with its own position. Only
/// trainer 0's result is complete.
DataRecord gatherDataRecord(RoleState &state, const Dataset &train,
                            const TrainingPosition &position, const TrainingPosition &own);

} // namespace shardc::runtime

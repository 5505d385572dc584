#pragma once

#include "runtime/roles/role_process.h"
#include "runtime/roles/start.h"

/// Keeps a resumed run on the rows that it had, and at its place in them.
namespace shardc::runtime {

/// Makes `setup` read the training files as the checkpoint's run did, and reports what has changed
/// in them. Throws if that run stopped in mid-epoch, and these are other files or rows have moved.
void resumeData(TrainingSetup &setup, const Checkpoint &checkpoint);

/// The pins that `resumeData` adopts.
std::vector<FilePin> pinsToResume(const Dataset &train, const Checkpoint &checkpoint,
                                  bool explains);

/// Where a trainer goes on in `train`, which has those pins.
ReadPosition placeToResume(const Checkpoint &checkpoint, const TrainingSetup &setup, Peer self);

/// Every trainer calls it for a checkpoint at `position`, with its own position. Only
/// trainer 0's result is complete.
DataRecord gatherDataRecord(RoleProcess &process, const Dataset &train,
                            const TrainingPosition &position, const TrainingPosition &own);

} // namespace shardc::runtime

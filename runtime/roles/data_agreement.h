#pragma once

#include "runtime/roles/start.h"

/// Keeps all trainers of a run on the same data, with the same index and statistics.
namespace shardc::runtime {

/// Makes the indexes and the statistics that the run needs, where it starts all of its trainers.
/// Otherwise they share that work in `agreeOnData`. `source` has the run's first weights, or is
/// null.
void prepareData(TrainingSetup &setup, const Checkpoint *source);

/// Every trainer calls it once the start is agreed. Gives `setup` with the files as trainer 0 has
/// pinned them, and sets the statistics and this trainer's place in `start`.
TrainingSetup agreeOnData(TrainingSetup setup, Start &start, Peer self, Channel &channel);

} // namespace shardc::runtime

#pragma once

#include "runtime/roles/role_process.h"
#include "runtime/roles/start.h"

/// The roles' parts in writing a checkpoint. All trainers are paused after the same step, with
/// nothing on its way to the servers, so the slices belong together in any mode.
namespace shardc::runtime {

/// Every trainer calls it. Trainer 0 has the servers write, and commits; only its `numbers` count.
/// `own` is the caller's position. A run's first checkpoint sets an empty `lineage`.
void saveAsTrainer(RoleProcess &process, const TrainingSetup &setup, const Start &start,
                   TrainingPosition position, const TrainingPosition &own, NamedNumbers numbers,
                   std::optional<uint64_t> &lineage);

/// A server's answers to trainer 0's `kOptimizerState` and `kSaveServer`.
void takeOptimizerState(RoleState &state);
void saveAsServer(RoleState &state, const Start &start);

} // namespace shardc::runtime

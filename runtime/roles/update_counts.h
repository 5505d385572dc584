#pragma once

#include "runtime/checkpoint/checkpoint.h"
#include "runtime/executor/role_state.h"

/// Adam corrects each parameter's moments for the updates that they have seen. That count is the
/// run's counter plus what the parameter had seen before the counter was 0.
namespace shardc::runtime {

/// The name of the run's counter in a checkpoint, and of its tally where trainers train apart.
inline constexpr const char *kUpdateCounter = "updates";

/// Sets the counts of a role that starts from the plan's initial values.
void startUpdateCounts(RoleState &state);

/// Sets the role's counts so that they go on from the checkpoint's. Its `stepsDone` must be set.
void restoreUpdateCounts(const Checkpoint &source, bool resumes, RoleState &state);

/// Adds the counts to a checkpoint's numbers.
void saveUpdateCounts(const RoleState &state, int64_t counter, NamedNumbers &numbers);

} // namespace shardc::runtime

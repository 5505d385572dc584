#pragma once

#include "tests/support/harness/small_jobs.h"

namespace shardc::test {

/// Has all that a checkpoint must keep: Adam on dense weights and on a fixed and a hashed table, a
/// schedule, a clip, input statistics and shuffled rows. An epoch is `steps` batches of 8, the last
/// one short. In `staged` it runs on two ranks.
SmallJob statefulJob(int steps, int64_t epochs);

/// Each row that is trained on lowers w by exactly 1, so w shows what was lost or repeated.
SmallJob countingJob(int rows, int64_t epochs);

} // namespace shardc::test

#pragma once

#include "tests/support/harness/small_jobs.h"

namespace shardc::test {

/// Predicts items[id] + w * x from zeros, by SGD at a learning rate of 1, with the sum of squared
/// errors and a clip at a norm of 5. `tableKeys` set up the hashed table. Its rows are
/// `id,x,label`.
SmallJob clippedTableJob(int batch, const std::string &tableKeys);

/// Predicts a * x + b * z + items[id] by Adam, for one epoch of three batches of 2.
SmallJob threeAdamsJob(const std::string &frozen, int epochs = 1);

} // namespace shardc::test

#pragma once

#include "tests/support/testing.h"

#include <cstdint>
#include <string>

namespace shardc::test {

/// Writes a random model, optimizer, loss and data, and gives the job file. `scale` multiplies the
/// batch and the layers' widths.
std::string writeRandomJob(const TempDir &dir, uint64_t seed, int64_t scale = 1);
/// The same with layers that need the whole batch, such as batch norm and scores between examples.
std::string writeBatchWideJob(const TempDir &dir, uint64_t seed);

} // namespace shardc::test
